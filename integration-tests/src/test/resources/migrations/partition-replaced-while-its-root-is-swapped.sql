-- A partition is dropped and another made, while their root takes a plain table's name. The new rows must not go into that table.
-- @schema
CREATE TABLE plain (id int PRIMARY KEY);
-- @existing
CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
INSERT INTO p VALUES (1), (2); INSERT INTO plain VALUES (9);
-- @changes
BEGIN;
DROP TABLE p1; CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3); INSERT INTO p VALUES (3);
ALTER TABLE plain RENAME TO other; ALTER TABLE p RENAME TO plain;
COMMIT;
