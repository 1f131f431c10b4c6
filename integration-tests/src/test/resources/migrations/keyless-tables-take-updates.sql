-- A keyless table and a new partition of a keyless one are updated, at once and after they are published.
-- @existing
CREATE TABLE jot (line text);
CREATE TABLE trace (k int, line text) PARTITION BY LIST (k);
CREATE TABLE trace_1 PARTITION OF trace FOR VALUES IN (1);
ALTER TABLE trace_1 REPLICA IDENTITY FULL;
INSERT INTO jot VALUES ('a'), ('b');
-- @changes
UPDATE jot SET line = 'c' WHERE line = 'a';
CREATE TABLE trace_2 PARTITION OF trace FOR VALUES IN (2);
INSERT INTO trace VALUES (1, 'a'), (2, 'b'), (2, 'c');
UPDATE trace SET line = upper(line);
SELECT pg_sleep(5);
DELETE FROM trace WHERE line = 'B';
