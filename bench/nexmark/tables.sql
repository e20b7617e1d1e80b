CREATE TABLE events (
  kind INT,
  person ROW<id BIGINT, name STRING, email STRING, card STRING, city STRING, state STRING, joined TIMESTAMP(3), extra STRING>,
  auction ROW<id BIGINT, item STRING, description STRING, first_bid BIGINT, reserve BIGINT, opened TIMESTAMP(3),
              expires TIMESTAMP(3), seller BIGINT, category BIGINT, extra STRING>,
  bid ROW<auction BIGINT, bidder BIGINT, price BIGINT, channel STRING, url STRING, placed TIMESTAMP(3), extra STRING>,
  happened AS CASE kind WHEN 0 THEN person.joined WHEN 1 THEN auction.opened ELSE bid.placed END,
  WATERMARK FOR happened AS happened - INTERVAL '4' SECOND
) WITH ('connector' = 'filesystem', 'path' = '$input/events', 'format' = 'json');

CREATE TABLE labels (id BIGINT, label STRING)
WITH ('connector' = 'filesystem', 'path' = '$input/labels.json', 'format' = 'json');

CREATE VIEW people AS
SELECT person.id, person.name, person.email, person.card, person.city, person.state, happened AS joined, person.extra
FROM events WHERE kind = 0;

CREATE VIEW auctions AS
SELECT auction.id, auction.item, auction.description, auction.first_bid, auction.reserve, happened AS opened,
  auction.expires, auction.seller, auction.category, auction.extra
FROM events WHERE kind = 1;

CREATE VIEW bids AS
SELECT bid.auction, bid.bidder, bid.price, bid.channel, bid.url, happened AS placed, bid.extra
FROM events WHERE kind = 2;
