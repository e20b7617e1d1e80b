CREATE TABLE orders (
  id          BIGINT,
  customer    STRING,
  total       DECIMAL(10, 2),
  customer_id AS CAST(customer AS BIGINT),
  proc_time   AS PROCTIME()
) WITH ('connector' = 'filesystem', 'path' = 'orders', 'format' = 'json', 'source.monitor-interval' = '100 ms');

CREATE TABLE customers (id BIGINT PRIMARY KEY NOT ENFORCED, country STRING)
WITH ('connector' = 'filesystem', 'path' = 'customers.csv', 'format' = 'csv');

-- With no connector, a table lives in the embedded store: the folder .pawl.
CREATE TABLE sales (country STRING PRIMARY KEY NOT ENFORCED, orders BIGINT, total DECIMAL(38, 2));

SET 'pipeline.name' = 'sales';
INSERT INTO sales
SELECT c.country, COUNT(*), SUM(o.total)
FROM orders AS o
JOIN customers FOR SYSTEM_TIME AS OF o.proc_time AS c ON o.customer_id = c.id
GROUP BY c.country;
