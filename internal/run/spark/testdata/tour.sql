SET 'parallelism.default' = '3';
SET 'pawl.batch.max-rows' = '100';
INSERT INTO customers VALUES (0, 'Ada'), (1, 'Boris'), (2, 'Chen'), (3, 'Dana'), (4, 'Emre');

-- Rows fail before a shuffle and after it, windows follow watermarks, and minutes go by outbox.
SET 'pawl.dead-letter.table' = 'rejects';
EXECUTE STATEMENT SET BEGIN
INSERT INTO ids SELECT id FROM events;
INSERT INTO parsed SELECT /*+ LOOKUP('table' = 'c', 'shuffle' = 'true') */ e.id, c.name, CAST(e.amount || LEFT(c.name, 0) AS INT), e.tags
  FROM events e LEFT JOIN customers FOR SYSTEM_TIME AS OF e.pt c ON e.customer = c.id;
INSERT INTO minutes SELECT customer, window_start, COUNT(*) FROM TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE)
  GROUP BY customer, window_start, window_end;
END;

INSERT INTO printed SELECT id FROM ids WHERE MOD(id, 100) = 1;
RESET 'pawl.dead-letter.table';
INSERT INTO in_kafka SELECT id FROM ids;
INSERT INTO in_redis SELECT id FROM ids;
SET 'pawl.delivery' = 'single-writer';
INSERT INTO single_writer SELECT id FROM ids;
SET 'pawl.delivery' = 'at-least-once';
INSERT INTO at_least_once SELECT id FROM ids;
SET 'pawl.delivery' = 'idempotent';
INSERT INTO idempotent SELECT id FROM ids;
RESET 'pawl.delivery';

SELECT parent(i.id) AS of_function, p.name AS of_connector, COUNT(*) AS n
FROM (SELECT id, PROCTIME() AS pt FROM ids) i JOIN parents FOR SYSTEM_TIME AS OF i.pt p ON i.id = p.id GROUP BY parent(i.id), p.name;

-- With no table for dead letters, the first bad record ends the script.
RESET 'pawl.batch.max-rows';
SELECT id FROM events;
