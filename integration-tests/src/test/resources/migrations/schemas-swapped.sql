-- Two schemas with the same names in them change places. A table then moves, under a new name, to a schema that has its old one.
-- @schema
CREATE SCHEMA live; CREATE SCHEMA staging;
CREATE TABLE live.t (id serial PRIMARY KEY, v text UNIQUE);
CREATE TABLE staging.t (id serial PRIMARY KEY, v text UNIQUE);
CREATE TABLE live.u (id int CONSTRAINT own PRIMARY KEY);
CREATE TABLE public.u (id int PRIMARY KEY);
-- @existing
INSERT INTO live.t (v) VALUES ('old'); INSERT INTO staging.t (v) VALUES ('new'), ('newer'); INSERT INTO public.u VALUES (1);
-- @changes
BEGIN;
ALTER SCHEMA live RENAME TO x; ALTER SCHEMA staging RENAME TO live; ALTER SCHEMA x RENAME TO staging;
COMMIT;
INSERT INTO live.t (v) VALUES ('newest');
SELECT pg_sleep(3);
BEGIN;
ALTER TABLE public.u RENAME TO u_2024; ALTER TABLE u_2024 SET SCHEMA staging;
COMMIT;
