-- The load has rows that a domain's and a parent's NOT VALID checks tolerate. The checks are as they were afterwards.
-- @schema
CREATE DOMAIN grade AS int;
CREATE TABLE mark (id int PRIMARY KEY, grade grade, n int) PARTITION BY RANGE (id);
CREATE TABLE mark_1 PARTITION OF mark DEFAULT;
-- @target
ALTER DOMAIN grade ADD CONSTRAINT known CHECK (VALUE < 7) NOT VALID;
ALTER TABLE mark ADD CONSTRAINT positive CHECK (n > 0) NOT VALID;
COMMENT ON CONSTRAINT positive ON mark IS 'kept';
-- @existing
INSERT INTO mark VALUES (1, 9, -1), (2, 1, 1);
-- @changes
INSERT INTO mark VALUES (3, 2, 2);
UPDATE mark SET n = 5 WHERE id = 1;
-- @holds
SELECT count(*) = 3 AND max(obj_description(oid, 'pg_constraint')) = 'kept' FROM pg_constraint WHERE NOT convalidated
