-- The target has none of the tables. The sink creates them with exact types and keys.
-- @schema
CREATE TYPE mood AS ENUM ('calm', 'wild');
-- @existing
CREATE DOMAIN code AS varchar(3);
CREATE SCHEMA "a b";
CREATE TABLE "a b"."t;?" (id int, k char(2), m mood[], c code, n numeric(6, 2), b bit(3), i interval year to month, t time(1), PRIMARY KEY (k, id));
INSERT INTO "a b"."t;?" VALUES (1, 'a', '{calm}', 'abc', 1.5, '101', '1 year', '01:02:03.4');
CREATE TABLE by_index (id int PRIMARY KEY, u text NOT NULL UNIQUE);
ALTER TABLE by_index REPLICA IDENTITY USING INDEX by_index_u_key;
INSERT INTO by_index VALUES (1, 'x');
CREATE TABLE no_columns ();
ALTER TABLE no_columns REPLICA IDENTITY FULL;
INSERT INTO no_columns SELECT FROM generate_series(1, 3);
-- @changes
UPDATE "a b"."t;?" SET k = 'b', m = '{wild,NULL}';
UPDATE by_index SET id = 2;
INSERT INTO no_columns DEFAULT VALUES;
DELETE FROM no_columns WHERE ctid = '(0,1)';
