-- The publication has another name while a row is written. PostgreSQL 18 leaves the row out, and older servers cannot decode it.
-- @schema
CREATE TABLE tally (id int PRIMARY KEY);
-- @changes
BEGIN;
ALTER PUBLICATION lockstep RENAME TO other;
INSERT INTO tally VALUES (1);
ALTER PUBLICATION other RENAME TO lockstep;
COMMIT;
INSERT INTO tally VALUES (2);
