-- The primary key is a generated column. Publishing it must not make the source refuse its updates.
-- @schema
CREATE TABLE alias (name text, folded text GENERATED ALWAYS AS (lower(name)) STORED PRIMARY KEY, uses int);
-- @existing
INSERT INTO alias VALUES ('One', DEFAULT, 0), ('Two', DEFAULT, 0), ('Three', DEFAULT, 0);
-- @changes
UPDATE alias SET uses = 1 WHERE folded = 'one';
UPDATE alias SET name = 'Four' WHERE folded = 'three';
DELETE FROM alias WHERE folded = 'two';
