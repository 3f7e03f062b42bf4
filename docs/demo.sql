-- What `make demo` profiles. Each mark begins a phase.
.shell profctl mark load 2>/dev/null
CREATE TABLE orders AS
  WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000000)
  SELECT i AS id, i * 7919 % 10007 AS customer, printf('%08x', i * 2654435761 % 4294967296) AS code FROM n;
CREATE INDEX by_code ON orders(code);

.shell profctl mark query 2>/dev/null
.output /dev/null
SELECT customer, count(*), max(code) FROM orders GROUP BY customer;
SELECT count(*) FROM orders a JOIN orders b ON a.code = b.code WHERE a.code LIKE '%a%';
