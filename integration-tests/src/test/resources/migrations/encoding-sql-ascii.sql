-- The source is SQL_ASCII, and a streamed row has a byte that is not UTF-8. It arrives as it is, or the task stops with a remedy that works.
-- @source-encoding SQL_ASCII
-- @schema
CREATE TABLE legacy (id int PRIMARY KEY, name text);
-- @existing
INSERT INTO legacy VALUES (1, 'plain'), (2, E'caf\303\251');
-- @changes
INSERT INTO legacy VALUES (3, E'caf\351');
-- @stops update the rows whose text is not valid
-- @source-remedy
UPDATE legacy SET name = 'cafe' WHERE id = 3;
