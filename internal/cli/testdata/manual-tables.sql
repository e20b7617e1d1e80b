-- The tables that the manual's queries take for granted.
CREATE TABLE orders (
  id BIGINT, order_id BIGINT, customer_id BIGINT, region STRING, currency STRING, total DECIMAL(10, 2),
  placed TIMESTAMP(3), proc_time AS PROCTIME(), WATERMARK FOR placed AS placed
);
CREATE TABLE customers (id BIGINT PRIMARY KEY, name STRING, country STRING);
CREATE TABLE enriched (order_id BIGINT, total DECIMAL(10, 2), name STRING, country STRING);
CREATE TABLE shipments (order_id BIGINT, carrier STRING, sent TIMESTAMP(3), WATERMARK FOR sent AS sent);
CREATE TABLE rates (currency STRING PRIMARY KEY, rate DOUBLE, since TIMESTAMP(3), WATERMARK FOR since AS since);
CREATE TABLE carts (id BIGINT, items ARRAY<ROW<sku STRING, qty INT>>);
