-- The source is LATIN1 and the target UTF8. Accented names, keys and values arrive by snapshot, by stream and by reload.
-- @source-encoding LATIN1
-- @schema
CREATE TABLE "café" ("clé" text PRIMARY KEY, "goût" text);
-- @existing
INSERT INTO "café" VALUES ('é', 'sucré'), ('ß', 'süß ÿ ¤');
-- @changes
UPDATE "café" SET "clé" = 'è', "goût" = 'âcre' WHERE "clé" = 'é';
ALTER TABLE "café" ADD "où" text DEFAULT 'là';
INSERT INTO "café" VALUES ('ñ', 'añejo', '½');
SELECT pg_logical_emit_message(true, 'lockstep.reload', 'public."café"');
SELECT pg_sleep(4);
