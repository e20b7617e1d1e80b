-- These scripts and folder.zip never change: a new kind of stored thing gets a folder of its own.
CREATE TABLE orders (id INT, shop STRING, ts TIMESTAMP(3), pt AS PROCTIME(), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND);
CREATE TABLE shops (shop STRING PRIMARY KEY NOT ENFORCED, city STRING);
CREATE TABLE results (what STRING, k STRING, v STRING);
CREATE TABLE in_order (id INT);
CREATE TABLE cheapest (price INT PRIMARY KEY NOT ENFORCED, item STRING);
CREATE TEMPORARY TABLE prices (item STRING PRIMARY KEY NOT ENFORCED, price INT)
  WITH ('connector' = 'upserts', 'format' = 'csv', 'path' = 'prices', 'moved-from' = '/stored/prices');
CREATE TEMPORARY TABLE copies (id INT, shop STRING)
  WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'copies', 'moved-from' = '/stored/copies');
CREATE TEMPORARY TABLE firsts (shop STRING, id INT)
  WITH ('connector' = 'filesystem', 'format' = 'csv', 'path' = 'firsts', 'moved-from' = '/stored/firsts');
SET 'table.local-time-zone' = 'UTC';
