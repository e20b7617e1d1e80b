CREATE TABLE events (id BIGINT, customer BIGINT, amount STRING, ts TIMESTAMP(3), tags ARRAY<STRING>, pt AS PROCTIME(),
  WATERMARK FOR ts AS ts) WITH ('connector' = 'filesystem', 'path' = 'events', 'format' = 'json');
CREATE TABLE rejects (`source` STRING, `position` BIGINT, `raw` STRING, reason STRING)
  WITH ('connector' = 'filesystem', 'path' = 'rejects', 'format' = 'json');
CREATE TABLE parsed (id BIGINT, name STRING, amount INT, tags ARRAY<STRING>)
  WITH ('connector' = 'filesystem', 'path' = 'parsed', 'format' = 'json');
CREATE TABLE minutes (customer BIGINT, minute_start TIMESTAMP(3), n BIGINT)
  WITH ('connector' = 'filesystem', 'path' = 'minutes', 'format' = 'json');
CREATE TABLE printed (id BIGINT) WITH ('connector' = 'print', 'print-identifier' = 'seen');
CREATE TABLE parents (id BIGINT, name STRING) WITH ('connector' = 'parents');

CREATE TABLE customers (id BIGINT PRIMARY KEY NOT ENFORCED, name STRING) WITH ('connector' = 'ytsaurus', 'proxy' = '${YT_PROXY}',
  'path' = '//${SITE}/customers', 'lookup.cache' = 'PARTIAL', 'lookup.partial-cache.max-rows' = '1000');
CREATE TABLE ids (id BIGINT) WITH ('connector' = 'ytsaurus', 'proxy' = '${YT_PROXY}', 'path' = '//${SITE}/ids', 'partitions' = '2');
CREATE TABLE single_writer WITH ('path' = '//${SITE}/single-writer') LIKE ids (OVERWRITING OPTIONS);
CREATE TABLE at_least_once WITH ('path' = '//${SITE}/at-least-once') LIKE ids (OVERWRITING OPTIONS);
CREATE TABLE idempotent (id BIGINT) WITH ('connector' = 'ytsaurus', 'proxy' = '${YT_PROXY}', 'path' = '//${SITE}/idempotent');

CREATE TABLE in_kafka (id BIGINT) WITH ('connector' = 'kafka', 'properties.bootstrap.servers' = '${KAFKA}', 'topic' = '${SITE}',
  'scan.startup.mode' = 'earliest-offset', 'format' = 'csv');
CREATE TABLE in_redis (id BIGINT) WITH ('connector' = 'redis', 'host' = '127.0.0.1', 'port' = '${REDIS_PORT}',
  'password' = '${REDIS_PASSWORD}', 'command' = 'xadd', 'stream' = '${SITE}');
