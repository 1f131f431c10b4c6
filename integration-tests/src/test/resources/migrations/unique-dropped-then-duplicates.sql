-- A unique constraint is dropped on the source, and duplicates follow.
-- @schema
CREATE TABLE login (id int PRIMARY KEY, handle text UNIQUE);
-- @existing
INSERT INTO login VALUES (1, 'first');
-- @changes
ALTER TABLE login DROP CONSTRAINT login_handle_key;
INSERT INTO login VALUES (2, 'first');
-- @stops DROP CONSTRAINT login_handle_key
