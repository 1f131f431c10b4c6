-- Old and new values of a keyless table together exceed PostgreSQL's limit of columns.
-- @schema
SELECT format('CREATE TABLE wide (%s)', string_agg(format('c%s smallint', g), ', ')) FROM generate_series(1, 1600) g \gexec
ALTER TABLE wide REPLICA IDENTITY FULL;
-- @existing
INSERT INTO wide (c1) VALUES (1), (1), (2);
-- @changes
SELECT format('UPDATE wide SET %s WHERE c1 = 1', string_agg(format('c%s = 7', g), ', ')) FROM generate_series(1, 1600) g \gexec
DELETE FROM wide WHERE c1 = 2;
