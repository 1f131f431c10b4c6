-- Replica identity FULL where the target has an index that is not unique, is nullable, or covers one column.
-- @schema
CREATE TABLE bag (k int, u int, note json, big text);
ALTER TABLE bag REPLICA IDENTITY FULL;
CREATE INDEX ON bag (k, lower(big));
CREATE TABLE nullable_unique (u int UNIQUE, v point);
ALTER TABLE nullable_unique REPLICA IDENTITY FULL;
CREATE TABLE loose (id int PRIMARY KEY, v text);
-- @target
ALTER TABLE loose DROP CONSTRAINT loose_pkey;
-- @existing
INSERT INTO bag SELECT nullif(g % 4, 0), g % 2, '{"a": 1}', 'x' FROM generate_series(1, 400) g;
INSERT INTO nullable_unique VALUES (NULL, '(1,1)'), (NULL, '(1,1)'), (1, '(2,2)');
INSERT INTO loose SELECT g, 'v' FROM generate_series(1, 50) g;
-- @changes
UPDATE bag SET u = u + 1 WHERE ctid IN (SELECT ctid FROM bag LIMIT 20);
UPDATE bag SET k = k + 1;
DELETE FROM bag WHERE ctid IN (SELECT ctid FROM bag LIMIT 150);
UPDATE nullable_unique SET v = '(3,3)' WHERE ctid = '(0,1)' OR u = 1;
UPDATE loose SET id = id + 100, v = 'w' WHERE id % 2 = 0;
DELETE FROM loose WHERE id % 5 = 0;
