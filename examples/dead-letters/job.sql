-- Set bad records aside instead of stopping. From the repository's root:
--
--   pawl run examples/dead-letters/job.sql --until-drained
--
-- Both output tables are in the embedded store, so good rows and dead letters commit together.

CREATE TABLE payments (id BIGINT, amount STRING)
WITH ('connector' = 'filesystem', 'path' = 'examples/dead-letters/payments.jsonl', 'format' = 'json');

CREATE TABLE ledger (id BIGINT, amount DECIMAL(10, 2));
CREATE TABLE rejects (
  job STRING, source STRING, `position` BIGINT, `raw` STRING, reason STRING, replay_from STRING, replay_into STRING
);

SET 'pawl.dead-letter.table' = 'rejects';
INSERT INTO ledger SELECT id, CAST(amount AS DECIMAL(10, 2)) FROM payments;
RESET 'pawl.dead-letter.table';

SELECT * FROM ledger;
SELECT `position`, `raw`, reason FROM rejects;
