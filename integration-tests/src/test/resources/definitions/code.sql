-- Types, views, routines, triggers, policies and privileges.
CREATE TYPE mood AS ENUM ('ok', 'it''s bad'); CREATE TABLE people (id int PRIMARY KEY, name varchar(5), m mood DEFAULT 'ok', all_moods mood[])
ALTER TYPE mood ADD VALUE 'good' BEFORE 'ok'; ALTER TYPE mood ADD VALUE 'great' BEFORE 'good'; ALTER TYPE mood ADD VALUE 'last'
/* manual */ ALTER TYPE mood RENAME VALUE 'last' TO 'final'
/* manual */ CREATE TYPE feeling AS ENUM ('ok'); ALTER TABLE people ALTER m DROP DEFAULT, ALTER m TYPE feeling USING m::text::feeling, DROP all_moods; DROP TYPE mood
CREATE DOMAIN positive AS int DEFAULT 1 CHECK (VALUE > 0); ALTER TABLE people ADD q positive; CREATE DOMAIN digit AS int NOT NULL CHECK (VALUE < 10); CREATE TABLE codes (digits digit[])
ALTER DOMAIN positive ADD CONSTRAINT small CHECK (VALUE < 100) NOT VALID; ALTER DOMAIN positive SET DEFAULT 2; ALTER DOMAIN positive SET NOT NULL; COMMENT ON CONSTRAINT small ON DOMAIN positive IS 'd'
CREATE TYPE pair AS (a int, b text COLLATE "C"); CREATE TABLE typed OF pair; CREATE TYPE span AS RANGE (subtype = float8, subtype_diff = float8mi); CREATE TYPE point3 AS (x int); ALTER TABLE people ADD s span, ADD p point3
ALTER TYPE point3 ADD ATTRIBUTE y int; COMMENT ON COLUMN point3.y IS 'up'
CREATE COLLATION plain (locale = 'C'); CREATE DOMAIN code AS text COLLATE plain; CREATE EXTENSION citext; ALTER TABLE people ADD nick citext, ADD c code
CREATE VIEW v WITH (security_barrier) AS SELECT id, name FROM people; CREATE VIEW v2 AS SELECT * FROM v; COMMENT ON VIEW v2 IS 'top'; COMMENT ON COLUMN v2.id IS 'key'; ALTER VIEW v ALTER name SET DEFAULT 'x'
CREATE OR REPLACE VIEW v AS SELECT id, name, q FROM people
DROP VIEW v2, v; ALTER TABLE people ALTER name TYPE varchar(9); CREATE VIEW v AS SELECT id, name, q FROM people; CREATE VIEW v2 AS SELECT id, name FROM v
CREATE MATERIALIZED VIEW counts AS SELECT count(*) AS n FROM v2; CREATE UNIQUE INDEX ON counts (n)
CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN new.q = 1; RETURN new; END $$; CREATE TRIGGER touch BEFORE UPDATE OF name ON people FOR EACH ROW WHEN (new.id > 0) EXECUTE FUNCTION touch(); CREATE CONSTRAINT TRIGGER late AFTER INSERT ON people DEFERRABLE FOR EACH ROW EXECUTE FUNCTION touch()
CREATE OR REPLACE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql SET search_path = '' AS $$ BEGIN new.q = 2; RETURN new; END $$
ALTER TABLE people DISABLE TRIGGER touch, ENABLE ALWAYS TRIGGER late
ALTER FUNCTION touch RENAME TO stamp
CREATE FUNCTION twice(n int) RETURNS int IMMUTABLE RETURN n * 2; CREATE TABLE uses (a int DEFAULT twice(1) CHECK (twice(a) > 0), b int GENERATED ALWAYS AS (twice(a)) STORED); CREATE INDEX ON uses (twice(a)); CREATE FUNCTION every(u uses) RETURNS SETOF people LANGUAGE sql AS 'SELECT * FROM public.people'; CREATE PROCEDURE clean(INOUT n int DEFAULT 0) BEGIN ATOMIC DELETE FROM uses; SELECT 1; END
DROP FUNCTION twice CASCADE; CREATE FUNCTION twice(m int) RETURNS bigint IMMUTABLE RETURN m * 2; CREATE INDEX ON uses (twice(a))
CREATE FUNCTION glue(text, text) RETURNS text LANGUAGE sql AS 'SELECT $1 || $2'; CREATE AGGREGATE glued(text) (sfunc = glue, stype = text, initcond = ''); CREATE AGGREGATE tally(*) (sfunc = int8inc, stype = int8, initcond = '0'); CREATE OPERATOR #+# (function = glue, leftarg = text, rightarg = text); CREATE CAST (text AS feeling) WITH INOUT AS ASSIGNMENT; CREATE VIEW glued AS SELECT glued(name #+# 'x') FROM people; COMMENT ON AGGREGATE tally(*) IS 'n'
CREATE RULE quiet AS ON DELETE TO v DO INSTEAD NOTHING; CREATE RULE noisy AS ON INSERT TO uses DO ALSO NOTIFY uses; ALTER TABLE uses DISABLE RULE noisy
ALTER TABLE people ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; CREATE POLICY own ON people FOR UPDATE TO pg_monitor USING (id > 0) WITH CHECK (name <> ''); CREATE POLICY every ON people AS RESTRICTIVE USING (true)
ALTER POLICY own ON people USING (id > 1)
GRANT SELECT ON people TO PUBLIC; GRANT ALL ON v, uses TO pg_monitor WITH GRANT OPTION; GRANT UPDATE (name) ON people TO pg_monitor; REVOKE EXECUTE ON FUNCTION stamp FROM PUBLIC; REVOKE USAGE ON TYPE feeling FROM PUBLIC
GRANT INSERT ON people TO PUBLIC; REVOKE DELETE ON uses FROM pg_monitor; GRANT EXECUTE ON FUNCTION stamp TO PUBLIC
CREATE SCHEMA shop AUTHORIZATION pg_monitor; CREATE TABLE shop.items (id serial); ALTER TABLE shop.items OWNER TO pg_monitor; GRANT USAGE ON SCHEMA shop TO PUBLIC; GRANT USAGE ON SEQUENCE shop.items_id_seq TO PUBLIC; ALTER FUNCTION glue OWNER TO pg_monitor; ALTER DOMAIN code OWNER TO pg_monitor; COMMENT ON SCHEMA shop IS 's'
ALTER TABLE shop.items OWNER TO pg_read_all_stats
ALTER DEFAULT PRIVILEGES FOR ROLE pg_monitor IN SCHEMA shop GRANT SELECT ON TABLES TO PUBLIC; ALTER DEFAULT PRIVILEGES FOR ROLE pg_monitor REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC
