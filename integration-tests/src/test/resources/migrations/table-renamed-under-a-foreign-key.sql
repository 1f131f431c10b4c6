-- A referenced table is renamed, and two others exchange names. The target's own tables get those names.
-- @schema
CREATE TABLE client (id int PRIMARY KEY);
CREATE TABLE invoice (id int PRIMARY KEY, client int REFERENCES client);
CREATE TABLE blue (id int PRIMARY KEY, b text CONSTRAINT was_blue CHECK (b <> ''));
CREATE TABLE green (id int PRIMARY KEY, g int);
-- @existing
INSERT INTO client VALUES (1);
INSERT INTO invoice VALUES (1, 1);
INSERT INTO blue VALUES (1, 'b');
INSERT INTO green VALUES (2, 2);
-- @changes
BEGIN;
ALTER TABLE client RENAME TO customer;
ALTER TABLE blue RENAME TO x;
ALTER TABLE green RENAME TO blue;
ALTER TABLE x RENAME TO green;
COMMIT;
INSERT INTO customer VALUES (2);
INSERT INTO invoice VALUES (2, 2);
-- @holds
SELECT to_regclass('client') IS NULL AND (SELECT confrelid FROM pg_constraint WHERE contype = 'f') = 'customer'::regclass
  AND (SELECT conrelid FROM pg_constraint WHERE conname = 'was_blue') = 'green'::regclass
