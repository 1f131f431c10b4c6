-- A registry row names, as a regclass, a table that the same transaction creates. The table arrives before the row needs it.
-- @schema
CREATE TABLE registry (id int PRIMARY KEY, rel regclass);
-- @changes
BEGIN;
CREATE TABLE chunk_1 (id int PRIMARY KEY);
INSERT INTO chunk_1 VALUES (1);
INSERT INTO registry VALUES (1, 'chunk_1');
COMMIT;
SELECT pg_sleep(6);
-- @stops Create that on the target
-- @target-remedy
CREATE TABLE chunk_1 (id int PRIMARY KEY);
