-- Rarer commands, and objects that depend on each other in a circle.
CREATE SCHEMA shop CREATE TABLE item (id int PRIMARY KEY, name text) CREATE VIEW named AS SELECT name FROM item CREATE INDEX item_name ON item (name) GRANT SELECT ON item TO PUBLIC; INSERT INTO shop.item VALUES (1, 'a'), (2, 'B')
CREATE TABLE IF NOT EXISTS shop.item (other int); ALTER TABLE shop.item ADD IF NOT EXISTS name int; CREATE TABLE shop.copy AS TABLE shop.item WITH NO DATA; INSERT INTO shop.copy TABLE shop.item
CREATE MATERIALIZED VIEW shop.names AS SELECT id, name FROM shop.item; CREATE UNIQUE INDEX ON shop.names (id); CREATE MATERIALIZED VIEW shop.tally AS SELECT count(*) FROM shop.names; ALTER TABLE shop.item ADD n serial
DROP VIEW shop.named; DROP MATERIALIZED VIEW shop.names CASCADE; ALTER TABLE shop.item ALTER name TYPE varchar(20) COLLATE "POSIX"; CREATE VIEW shop.named WITH (security_barrier) AS SELECT name FROM shop.item WHERE id > 0 WITH CHECK OPTION; CREATE MATERIALIZED VIEW shop.names AS SELECT name FROM shop.item WITH NO DATA
CREATE TYPE size AS ENUM ('s'); CREATE TABLE shirt (id int, size size NOT NULL) PARTITION BY LIST (size); CREATE TABLE shirt_s PARTITION OF shirt FOR VALUES IN ('s'); INSERT INTO shirt VALUES (1, 's')
ALTER TYPE size ADD VALUE IF NOT EXISTS 'm'; ALTER TYPE size ADD VALUE 'xs' BEFORE 's'
CREATE TABLE shirt_m PARTITION OF shirt FOR VALUES IN ('m', 'xs'); ALTER TABLE shirt ALTER size SET DEFAULT 'm', ADD CHECK (size <> 'xs'); CREATE INDEX ON shirt (id) WHERE size = 'm'; INSERT INTO shirt VALUES (2)
ALTER TYPE size RENAME VALUE 'm' TO 'medium'; INSERT INTO shirt VALUES (3)
CREATE TYPE pair AS (a int, b text); CREATE TABLE typed OF pair (PRIMARY KEY (a), b DEFAULT 'x'); INSERT INTO typed VALUES (1)
ALTER TYPE pair ADD ATTRIBUTE c int CASCADE; INSERT INTO typed VALUES (2, 'y', 3)
ALTER TYPE pair RENAME ATTRIBUTE b TO label CASCADE; INSERT INTO typed VALUES (3, 'z', 3)
ALTER TYPE pair DROP ATTRIBUTE c CASCADE, ALTER ATTRIBUTE a TYPE bigint CASCADE; INSERT INTO typed VALUES (4)
ALTER TABLE typed NOT OF; ALTER TABLE typed ADD own int DEFAULT 1
CREATE PROCEDURE grow() LANGUAGE plpgsql AS $$ BEGIN FOR n IN 1..2 LOOP EXECUTE format('CREATE TABLE grown_%s (id int PRIMARY KEY); INSERT INTO grown_%1$s VALUES (1)', n); COMMIT; END LOOP; CREATE TABLE undone (id int); ROLLBACK; END $$
CALL grow()
DO $$ BEGIN BEGIN ALTER TABLE grown_1 ADD c int; ALTER TABLE grown_2 ALTER id TYPE bigint; DROP TABLE typed; RAISE division_by_zero; EXCEPTION WHEN division_by_zero THEN ALTER TABLE grown_1 ADD d int DEFAULT 2; END; END $$
CREATE FUNCTION add_column() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN EXECUTE format('ALTER TABLE grown_2 ADD c%s int DEFAULT %1$s', NEW.id); RETURN NULL; END $$; CREATE TRIGGER add_column AFTER INSERT ON grown_1 FOR EACH ROW EXECUTE FUNCTION add_column(); INSERT INTO grown_1 VALUES (2), (3); UPDATE grown_2 SET c2 = 0
CREATE OR REPLACE TRIGGER add_column AFTER UPDATE OF d ON grown_1 FOR EACH ROW WHEN (NEW.id > 100) EXECUTE FUNCTION add_column(); ALTER TABLE grown_1 RENAME d TO e
ALTER TABLE grown_1 RENAME TO plants; ALTER INDEX grown_1_pkey RENAME TO plants_pkey; CREATE TABLE grown_1 (id serial PRIMARY KEY); ALTER SEQUENCE grown_1_id_seq RENAME TO plants_id_seq; INSERT INTO grown_1 DEFAULT VALUES
ALTER TABLE plants DROP CONSTRAINT plants_pkey, ADD PRIMARY KEY (e, id) INCLUDE (id) DEFERRABLE, REPLICA IDENTITY FULL; UPDATE plants SET id = id + 1
ALTER TABLE grown_2 REPLICA IDENTITY NOTHING; INSERT INTO grown_2 VALUES (9)
CREATE TABLE ticket (id int PRIMARY KEY, n int); CREATE FUNCTION next_ticket() RETURNS int LANGUAGE sql BEGIN ATOMIC SELECT coalesce(max(id), 0) + 1 FROM ticket; END
ALTER TABLE ticket ALTER id SET DEFAULT next_ticket(); INSERT INTO ticket (n) VALUES (1); CREATE FUNCTION is_small(ticket) RETURNS bool IMMUTABLE LANGUAGE sql AS 'SELECT $1.n < 10'; ALTER TABLE ticket ADD CHECK (is_small(ticket))
CREATE VIEW circle AS SELECT 1 AS n; CREATE FUNCTION around() RETURNS SETOF circle LANGUAGE plpgsql AS 'BEGIN RETURN QUERY SELECT 1; END'; CREATE OR REPLACE VIEW circle AS SELECT around AS n FROM (SELECT count(*)::int AS around FROM around()) counted
CREATE VIEW by_ticket AS SELECT id, n, count(*) FROM ticket GROUP BY id; ALTER TABLE ticket ADD r float8 DEFAULT random()
CREATE TYPE span AS RANGE (subtype = float8, subtype_diff = float8mi); CREATE TABLE spans (id int PRIMARY KEY, s span, m span_multirange); INSERT INTO spans VALUES (1, span(1, 2), span_multirange(span(3, 4)))
ALTER TYPE span RENAME TO extent; INSERT INTO spans VALUES (2, '[1,2]', '{}')
CREATE DOMAIN short AS varchar(5) COLLATE "POSIX"; CREATE DOMAIN shorter AS short CHECK (length(VALUE) < 3); ALTER TABLE spans ADD tags shorter[] DEFAULT '{a}', ADD one shorter DEFAULT 'b'
CREATE UNLOGGED TABLE staged (id int PRIMARY KEY, body text); INSERT INTO staged SELECT n, repeat(md5(n::text), 1000) FROM generate_series(1, 3) n; ALTER TABLE staged ALTER body SET STORAGE EXTERNAL; ALTER TABLE staged SET LOGGED
ALTER TABLE staged ADD flag bool NOT NULL DEFAULT false; UPDATE staged SET flag = true; ALTER TABLE staged DROP CONSTRAINT staged_pkey, REPLICA IDENTITY FULL; UPDATE staged SET id = id + 10
/* 18 */ ALTER TABLE spans ADD twice int GENERATED ALWAYS AS (id * 2) STORED, ADD thrice int GENERATED ALWAYS AS (id * 3), ADD UNIQUE NULLS NOT DISTINCT (s)
/* 18 */ ALTER TABLE spans ALTER twice SET EXPRESSION AS (id * 20); INSERT INTO spans VALUES (3)
/* 18 */ ALTER TABLE spans ADD CONSTRAINT has_s NOT NULL s NOT VALID, ADD CONSTRAINT wish CHECK (id < 0) NOT ENFORCED, ADD CONSTRAINT loose FOREIGN KEY (id) REFERENCES ticket NOT ENFORCED
/* 18 */ DELETE FROM spans WHERE id > 1; ALTER TABLE spans VALIDATE CONSTRAINT has_s, ALTER CONSTRAINT loose ENFORCED; ALTER TABLE spans RENAME CONSTRAINT has_s TO needs_s
