-- A GENERATED ALWAYS identity that is not the key, beside a generated column and an unchanged TOASTed one.
-- @schema
CREATE TABLE t (k text PRIMARY KEY, n bigint GENERATED ALWAYS AS IDENTITY UNIQUE, v int, twice int GENERATED ALWAYS AS (v * 2) STORED, big text);
ALTER TABLE t ALTER big SET STORAGE EXTERNAL;
CREATE TABLE only_identity (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY);
-- @existing
INSERT INTO t (k, v, big) SELECT g, g, repeat('x', 9000) FROM generate_series(1, 3) g;
INSERT INTO only_identity SELECT FROM generate_series(1, 2);
-- @changes
UPDATE t SET v = v + 1;
UPDATE t SET n = DEFAULT WHERE k = '2';
UPDATE only_identity SET id = DEFAULT WHERE id = 1;
