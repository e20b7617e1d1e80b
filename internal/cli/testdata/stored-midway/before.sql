INSERT INTO shops VALUES ('north', 'Oslo');
INSERT INTO orders VALUES
  (1, 'west', TIMESTAMP '2020-01-01 00:00:01'), (2, 'north', TIMESTAMP '2020-01-01 00:00:05'),
  (3, 'north', TIMESTAMP '2020-01-01 00:00:09'), (4, 'west', TIMESTAMP '2020-01-01 00:00:08');
