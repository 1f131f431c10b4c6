-- A generated column and an index call a function that names another without its schema.
-- @schema
CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RETURN 2 * $1; END $$;
CREATE FUNCTION fourfold(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RETURN twice(twice($1)); END $$;
CREATE TABLE side (id int PRIMARY KEY, n int, around int GENERATED ALWAYS AS (fourfold(n)) STORED);
CREATE INDEX ON side (fourfold(id));
-- @target
CREATE FUNCTION unnest(int[]) RETURNS SETOF int LANGUAGE sql AS 'SELECT 0';
-- @existing
INSERT INTO side SELECT n, n FROM generate_series(1, 3000) n;
-- @changes
UPDATE side SET n = n + 1;
