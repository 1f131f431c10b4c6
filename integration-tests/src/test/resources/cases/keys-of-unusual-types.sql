-- Keys whose equality operator is polymorphic, in an extension, or under a domain or a collation.
-- @schema
CREATE EXTENSION citext;
CREATE EXTENSION ltree;
CREATE TYPE mood AS ENUM ('calm', 'wild');
CREATE DOMAIN feeling AS mood;
CREATE TYPE pair AS (a int, b text);
CREATE TABLE k (a int[], c citext, l ltree, f feeling, p pair, r int4range, j jsonb, b bytea, s text COLLATE "POSIX", i cidr, x char(3), o oidvector, v int, PRIMARY KEY (a, c, l, f, p, r, j, b, s, i, x, o));
CREATE TABLE nan (n float8, d numeric, v int, PRIMARY KEY (n, d));
-- @existing
INSERT INTO k SELECT ARRAY[g, NULL], 'Ab', 'a.b', 'calm', ROW(g, NULL)::pair, '[1,2)', '{"a": 1}', '\x00', 's', '10.0.0.0/8', 'x', '1 2', g FROM generate_series(1, 4) g;
INSERT INTO nan VALUES ('NaN', 'NaN', 0), ('-0', 1.0, 0);
-- @changes
UPDATE k SET v = v + 10 WHERE v < 3;
UPDATE k SET c = 'aB', f = 'wild' WHERE v = 3;
DELETE FROM k WHERE v = 4;
UPDATE nan SET v = 1;
