-- The port of the SPYT streaming job in docs/spark.md. It takes over that job's consumer, and so
-- starts where that job has stopped.
--
--   export YT_PROXY=my-cluster YT_TOKEN=…
--   pawl run examples/spyt/job.sql --spark ytsaurus://my-cluster

CREATE TABLE payments (
  id     BIGINT,
  payer  STRING,
  cents  BIGINT,
  status STRING
) WITH (
  'connector' = 'ytsaurus', 'proxy' = '${YT_PROXY}',
  'path' = '//home/shop/payments', 'consumer' = '//home/shop/payments-consumer'
);

CREATE TABLE settled (
  id     BIGINT,
  payer  STRING,
  amount DOUBLE
) WITH ('connector' = 'ytsaurus', 'proxy' = '${YT_PROXY}', 'path' = '//home/shop/settled');

INSERT INTO settled
SELECT id, LOWER(payer), CAST(cents AS DOUBLE) / 100
FROM payments
WHERE status = 'ok';
