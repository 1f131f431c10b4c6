-- A partitioned table is dropped and created again with one of its partitions. The other's rows leave it.
-- @schema
CREATE TABLE hit (id int, k int, PRIMARY KEY (id, k)) PARTITION BY LIST (k);
CREATE TABLE hit_1 PARTITION OF hit FOR VALUES IN (1);
CREATE TABLE hit_2 PARTITION OF hit FOR VALUES IN (2);
-- @existing
INSERT INTO hit VALUES (1, 1), (2, 2);
-- @changes
BEGIN;
DROP TABLE hit;
CREATE TABLE hit (id int, k int, PRIMARY KEY (id, k)) PARTITION BY LIST (k);
CREATE TABLE hit_1 PARTITION OF hit FOR VALUES IN (1);
INSERT INTO hit VALUES (3, 1);
COMMIT;
