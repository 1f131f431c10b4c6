-- A table takes a dropped one's name, and a partitioned table takes its own. None of its rows may stay under that.
-- @schema
CREATE TABLE old (id int PRIMARY KEY);
CREATE TABLE next (id int PRIMARY KEY);
-- @existing
INSERT INTO old VALUES (1); INSERT INTO next VALUES (2);
CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE p1 PARTITION OF p DEFAULT;
INSERT INTO p VALUES (3);
-- @changes
BEGIN;
DROP TABLE old; ALTER TABLE next RENAME TO old; ALTER TABLE p RENAME TO next;
COMMIT;
