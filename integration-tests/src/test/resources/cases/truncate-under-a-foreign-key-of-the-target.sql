-- A table of the target alone refers to one that the source truncates.
-- @schema
CREATE TABLE parent (id int PRIMARY KEY);
-- @target
CREATE TABLE local_child (id int REFERENCES parent);
-- @existing
INSERT INTO parent VALUES (1);
-- @changes
TRUNCATE parent;
INSERT INTO parent VALUES (2);
