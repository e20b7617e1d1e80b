INSERT INTO shops VALUES ('west', 'Cork'), ('south', 'Rome');
INSERT INTO orders VALUES (5, 'south', TIMESTAMP '2020-01-01 00:00:30'), (6, 'north', TIMESTAMP '2020-01-01 00:00:40');
