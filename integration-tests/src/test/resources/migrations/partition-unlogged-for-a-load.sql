-- One partition is made unlogged, loaded and made logged again, and another is truncated first. Both loads arrive.
-- @schema
CREATE TABLE meter (id int, k int, PRIMARY KEY (id, k)) PARTITION BY LIST (k);
CREATE TABLE meter_1 PARTITION OF meter FOR VALUES IN (1);
CREATE TABLE meter_2 PARTITION OF meter FOR VALUES IN (2);
-- @existing
INSERT INTO meter VALUES (1, 1), (1, 2);
-- @changes
BEGIN;
ALTER TABLE meter_1 SET UNLOGGED;
INSERT INTO meter SELECT n, 1 FROM generate_series(2, 50) n;
ALTER TABLE meter_1 SET LOGGED;
TRUNCATE meter_2;
ALTER TABLE meter_2 SET UNLOGGED;
INSERT INTO meter SELECT n, 2 FROM generate_series(2, 50) n;
ALTER TABLE meter_2 SET LOGGED;
COMMIT;
UPDATE meter SET id = -id WHERE id = 7;
