-- Under a publication of a schema, a table is written while it is in another schema.
-- @requires 15
-- @schema
CREATE SCHEMA work;
CREATE TABLE crate (id int PRIMARY KEY);
-- @existing
CREATE PUBLICATION lockstep FOR TABLES IN SCHEMA public;
-- @changes
BEGIN;
ALTER TABLE crate SET SCHEMA work;
INSERT INTO work.crate VALUES (1);
ALTER TABLE work.crate SET SCHEMA public;
COMMIT;
