-- It was killed after its second commit. So the folder of copies has two rows in a file that is still
-- hidden, two more are in the outbox, and the orders of the west wait for their shop.
SET 'pipeline.name' = 'midway';
SET 'pawl.batch.max-rows' = '4';
EXECUTE STATEMENT SET BEGIN
INSERT INTO results
SELECT /*+ LOOKUP('table' = 's', 'retry-predicate' = 'lookup_miss', 'retry-strategy' = 'fixed_delay', 'fixed-delay' = '10 ms', 'max-attempts' = '100') */
  'parked', CAST(o.id AS STRING), s.city FROM orders o LEFT JOIN shops FOR SYSTEM_TIME AS OF o.pt s ON o.shop = s.shop
UNION ALL SELECT 'watermark', CAST(id AS STRING), CAST(CURRENT_WATERMARK(ts) AS STRING) FROM orders WHERE id = 5;
INSERT INTO in_order SELECT id FROM (SELECT id, ts FROM orders ORDER BY ts);
INSERT INTO cheapest SELECT price, item FROM prices;
INSERT INTO copies SELECT id, shop FROM orders;
END;
