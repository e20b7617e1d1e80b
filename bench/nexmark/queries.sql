-- Each query fills the table $out: with inserts as JSON ($rows), with changes as Debezium JSON ($changes), or as CSV ($csv).

-- q0: Pass bids through
CREATE TABLE $out WITH ($rows) AS
SELECT auction, bidder, price, placed, extra FROM bids;

-- q1: Convert prices
CREATE TABLE $out WITH ($rows) AS
SELECT auction, bidder, price * 0.908 AS euros, placed, extra FROM bids;

-- q2: Filter by auction
CREATE TABLE $out WITH ($rows) AS
SELECT auction, price FROM bids WHERE auction % 123 = 0;

-- q3: Local sellers (join)
CREATE TABLE $out WITH ($rows) AS
SELECT p.name, p.city, p.state, a.id
FROM people AS p JOIN auctions AS a ON p.id = a.seller
WHERE p.state IN ('CA', 'ID', 'OR') AND a.category = 10;

-- q4: Mean winning price by category
CREATE TABLE $out WITH ($changes) AS
WITH winning AS (
  SELECT a.id, a.category, MAX(b.price) AS price
  FROM auctions AS a JOIN bids AS b ON b.auction = a.id AND b.placed BETWEEN a.opened AND a.expires
  GROUP BY a.id, a.category
)
SELECT category, AVG(price) AS mean_price FROM winning GROUP BY category;

-- q5: Hottest auctions (hopping window)
CREATE TABLE $out WITH ($changes) AS
WITH counted AS (
  SELECT window_start, window_end, auction, COUNT(*) AS bids
  FROM TABLE(HOP(TABLE bids, DESCRIPTOR(placed), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, auction
), highest AS (
  SELECT window_start, window_end, MAX(bids) AS bids FROM counted GROUP BY window_start, window_end
)
SELECT c.window_end AS ended, c.auction, c.bids
FROM counted AS c JOIN highest AS h ON c.window_start = h.window_start AND c.window_end = h.window_end AND c.bids >= h.bids;

-- q6: Mean of each seller's last ten sales
-- Flink has no OVER for updating rows, so a top-N picks the ten.
CREATE TABLE $out WITH ($changes) AS
WITH offers AS (
  SELECT a.id, a.seller, a.expires, b.price, ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC) AS place
  FROM auctions AS a JOIN bids AS b ON b.auction = a.id AND b.placed BETWEEN a.opened AND a.expires
), sales AS (
  SELECT seller, price, ROW_NUMBER() OVER (PARTITION BY seller ORDER BY expires DESC, id DESC) AS age
  FROM offers WHERE place = 1
)
SELECT seller, AVG(price) AS mean_price FROM sales WHERE age <= 10 GROUP BY seller;

-- q7: Highest bids (window and join)
CREATE TABLE $out WITH ($rows) AS
WITH highest AS (
  SELECT window_end AS ended, MAX(price) AS price
  FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(placed), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end
)
SELECT b.auction, b.bidder, b.price, b.placed, b.extra
FROM bids AS b JOIN highest AS h ON b.price = h.price AND b.placed >= h.ended - INTERVAL '10' SECOND AND b.placed < h.ended;

-- q8: New users who sell (window join)
CREATE TABLE $out WITH ($rows) AS
WITH newcomers AS (
  SELECT window_start, window_end, id, name
  FROM TABLE(TUMBLE(TABLE people, DESCRIPTOR(joined), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, id, name
), sellers AS (
  SELECT window_start, window_end, seller
  FROM TABLE(TUMBLE(TABLE auctions, DESCRIPTOR(opened), INTERVAL '10' SECOND))
  GROUP BY window_start, window_end, seller
)
SELECT n.id, n.name, n.window_start AS began
FROM newcomers AS n JOIN sellers AS s ON n.id = s.seller AND n.window_start = s.window_start AND n.window_end = s.window_end;

-- q9: Winning bids (join and top-1)
CREATE TABLE $out WITH ($changes) AS
WITH offers AS (
  SELECT a.*, b.bidder, b.price, b.placed, b.extra AS bid_extra,
    ROW_NUMBER() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.placed) AS place
  FROM auctions AS a JOIN bids AS b ON b.auction = a.id AND b.placed BETWEEN a.opened AND a.expires
)
SELECT id, item, description, first_bid, reserve, opened, expires, seller, category, extra, bidder, price, placed, bid_extra
FROM offers WHERE place = 1;

-- q10: Log to partitioned files
CREATE TABLE $out PARTITIONED BY (on_day, at_minute) WITH ($csv) AS
SELECT auction, bidder, price, placed, extra, DATE_FORMAT(placed, 'yyyy-MM-dd') AS on_day, DATE_FORMAT(placed, 'HH:mm') AS at_minute
FROM bids;

-- q11: Bids in each session
CREATE TABLE $out WITH ($rows) AS
SELECT bidder, COUNT(*) AS bids,
  SESSION_START(placed, INTERVAL '10' SECOND) AS began, SESSION_END(placed, INTERVAL '10' SECOND) AS ended
FROM bids GROUP BY bidder, SESSION(placed, INTERVAL '10' SECOND);

-- q12: Bids by bidder (tumbling window)
-- In event time: windows of processing time differ from run to run, and Flink drops those open when the input ends.
CREATE TABLE $out WITH ($rows) AS
SELECT bidder, COUNT(*) AS bids, window_start AS began, window_end AS ended
FROM TABLE(TUMBLE(TABLE bids, DESCRIPTOR(placed), INTERVAL '10' SECOND))
GROUP BY window_start, window_end, bidder;

-- q13: Lookup join
CREATE TABLE $out WITH ($rows) AS
SELECT b.auction, b.bidder, b.price, b.placed, l.label
FROM (SELECT *, PROCTIME() AS seen FROM bids) AS b
JOIN labels FOR SYSTEM_TIME AS OF b.seen AS l ON l.id = b.auction % 10000;

-- q14: Compute and filter
-- Built-in functions count the letter, in place of a user-defined one, which the engines cannot share.
CREATE TABLE $out WITH ($rows) AS
SELECT auction, bidder, price * 0.908 AS euros,
  CASE WHEN HOUR(placed) BETWEEN 8 AND 18 THEN 'day' WHEN HOUR(placed) NOT BETWEEN 7 AND 19 THEN 'night' ELSE 'twilight' END AS light,
  placed, extra, CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', '')) AS letters
FROM bids WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000;

-- q15: Distinct counts by day
CREATE TABLE $out WITH ($changes) AS
SELECT on_day,
  COUNT(*) AS bids,
  COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
  COUNT(*) FILTER (WHERE price >= 1000000) AS high_bids,
  COUNT(DISTINCT bidder) AS bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
  COUNT(DISTINCT auction) AS auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_auctions
FROM (SELECT *, DATE_FORMAT(placed, 'yyyy-MM-dd') AS on_day FROM bids) GROUP BY on_day;

-- q16: Distinct counts by channel
CREATE TABLE $out WITH ($changes) AS
SELECT channel, on_day, MAX(DATE_FORMAT(placed, 'HH:mm')) AS last_minute,
  COUNT(*) AS bids,
  COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
  COUNT(*) FILTER (WHERE price >= 1000000) AS high_bids,
  COUNT(DISTINCT bidder) AS bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price < 10000) AS low_bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bidders,
  COUNT(DISTINCT bidder) FILTER (WHERE price >= 1000000) AS high_bidders,
  COUNT(DISTINCT auction) AS auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price < 10000) AS low_auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_auctions,
  COUNT(DISTINCT auction) FILTER (WHERE price >= 1000000) AS high_auctions
FROM (SELECT *, DATE_FORMAT(placed, 'yyyy-MM-dd') AS on_day FROM bids) GROUP BY channel, on_day;

-- q17: Statistics by auction
CREATE TABLE $out WITH ($changes) AS
SELECT auction, on_day,
  COUNT(*) AS bids,
  COUNT(*) FILTER (WHERE price < 10000) AS low_bids,
  COUNT(*) FILTER (WHERE price >= 10000 AND price < 1000000) AS middle_bids,
  COUNT(*) FILTER (WHERE price >= 1000000) AS high_bids,
  MIN(price) AS least_price, MAX(price) AS most_price, AVG(price) AS mean_price, SUM(price) AS total
FROM (SELECT *, DATE_FORMAT(placed, 'yyyy-MM-dd') AS on_day FROM bids) GROUP BY auction, on_day;

-- q18: Each bidder's last bid (deduplication)
CREATE TABLE $out WITH ($changes) AS
SELECT auction, bidder, price, channel, url, placed, extra
FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction, bidder ORDER BY placed DESC) AS age FROM bids) WHERE age = 1;

-- q19: Each auction's ten best bids (top-N)
CREATE TABLE $out WITH ($changes) AS
SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY auction ORDER BY price DESC, placed) AS place FROM bids) WHERE place <= 10;

-- q20: Bids with their auctions (join)
CREATE TABLE $out WITH ($rows) AS
SELECT b.*, a.item, a.description, a.first_bid, a.reserve, CAST(a.opened AS TIMESTAMP(3)) AS opened, a.expires, a.seller, a.category,
  a.extra AS auction_extra
FROM bids AS b JOIN auctions AS a ON b.auction = a.id WHERE a.category = 10;

-- q21: Channel ids (regular expression)
CREATE TABLE $out WITH ($rows) AS
SELECT auction, bidder, price, channel,
  CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
    ELSE REGEXP_EXTRACT(url, '(^|&)channel_id=([^&]*)', 2) END AS channel_id
FROM bids
WHERE REGEXP_EXTRACT(url, '(^|&)channel_id=([^&]*)', 2) IS NOT NULL OR LOWER(channel) IN ('apple', 'baidu', 'facebook', 'google');

-- q22: Split addresses
CREATE TABLE $out WITH ($rows) AS
SELECT auction, bidder, price, channel,
  SPLIT_INDEX(url, '/', 3) AS first_folder, SPLIT_INDEX(url, '/', 4) AS second_folder, SPLIT_INDEX(url, '/', 5) AS third_folder
FROM bids;
