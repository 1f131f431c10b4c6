-- Makes a synchronous node take ordinary commits, at once and with no lock on a table. Its connectors
-- stop when they see the mark.
UPDATE lockstep.node SET removed = true;
CREATE OR REPLACE FUNCTION lockstep.capture() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE OR REPLACE FUNCTION lockstep.seal() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
SELECT lockstep.fence(name) FROM lockstep.streams WHERE name = ${stream}
