CREATE TABLE yt_orders (id BIGINT, customer BIGINT, part INT METADATA FROM 'partition', pt AS PROCTIME())
  WITH ('connector' = 'ytsaurus', 'proxy' = '${YT_PROXY}', 'path' = '//shop/orders', 'partitions' = '3');
CREATE TABLE yt_customers (id BIGINT PRIMARY KEY NOT ENFORCED, country STRING)
  WITH ('connector' = 'ytsaurus', 'proxy' = '${YT_PROXY}', 'path' = '//shop/customers',
    'custom-attributes' = '{pivot_keys=[[]; [3]; [6]]}', 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '100');
CREATE TABLE yt_enriched (id BIGINT, country STRING)
  WITH ('connector' = 'ytsaurus', 'proxy' = '${YT_PROXY}', 'path' = '//shop/enriched');
CREATE TABLE yt_totals (country STRING PRIMARY KEY NOT ENFORCED, n BIGINT, total BIGINT)
  WITH ('connector' = 'ytsaurus', 'proxy' = '${YT_PROXY}', 'path' = '//shop/totals');
CREATE VIEW yt_joined AS SELECT /*+ LOOKUP('table' = 'c', 'shuffle' = 'true') */ o.id, c.country
  FROM yt_orders /*+ OPTIONS('consumer' = '//shop/consumer') */ o JOIN yt_customers FOR SYSTEM_TIME AS OF o.pt c ON o.customer = c.id;

CREATE TABLE pg_orders (id BIGINT, customer BIGINT, pt AS PROCTIME()) WITH ('connector' = 'kafka',
  'properties.bootstrap.servers' = '${KAFKA}', 'topic' = 'orders', 'scan.startup.mode' = 'earliest-offset', 'format' = 'csv');
CREATE TABLE pg_customers (id BIGINT PRIMARY KEY NOT ENFORCED, country STRING)
  WITH ('connector' = 'jdbc', 'url' = '${DB_URL}', 'table-name' = 'customers');
CREATE TABLE pg_enriched (id BIGINT, country STRING, padding STRING)
  WITH ('connector' = 'jdbc', 'url' = '${DB_URL}', 'table-name' = 'enriched');
CREATE TABLE pg_totals (country STRING PRIMARY KEY NOT ENFORCED, n BIGINT, total BIGINT)
  WITH ('connector' = 'jdbc', 'url' = '${DB_URL}', 'table-name' = 'totals');
-- Rows this wide go through the staging table.
CREATE VIEW pg_joined AS SELECT o.id, c.country, REPEAT(c.country, 20000) AS padding
  FROM pg_orders o JOIN pg_customers FOR SYSTEM_TIME AS OF o.pt c ON o.customer = c.id;
