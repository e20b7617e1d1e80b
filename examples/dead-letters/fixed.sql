-- job.sql after a fix: it now understands "twelve". From the repository's root, after running that:
--
--   pawl replay examples/dead-letters/fixed.sql
--
-- That payment reaches the ledger, once. The line that is not JSON fails again, and waits for a later replay.

CREATE TABLE payments (id BIGINT, amount STRING)
WITH ('connector' = 'filesystem', 'path' = 'examples/dead-letters/payments.jsonl', 'format' = 'json');

SET 'pawl.dead-letter.table' = 'rejects';
INSERT INTO ledger SELECT id, CAST(REPLACE(amount, 'twelve', '12') AS DECIMAL(10, 2)) FROM payments;
