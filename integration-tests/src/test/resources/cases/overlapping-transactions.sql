-- The transaction that wrote first commits last, and changes the other's row. Commit order decides, not log position or id.
-- @schema
CREATE EXTENSION dblink;
CREATE TABLE claim (id int PRIMARY KEY, owner text);
-- @changes
SELECT dblink_connect('other', format('host=%s port=%s dbname=%s user=%s password=%s', :'HOST', :'PORT', :'DBNAME', :'USER', :'PASSWORD'));
BEGIN;
INSERT INTO claim VALUES (1, 'slow');
SELECT dblink_exec('other', $$INSERT INTO claim VALUES (2, 'quick'), (3, 'quick')$$);
UPDATE claim SET owner = 'slow' WHERE id = 2;
SELECT dblink_exec('other', $$UPDATE claim SET owner = 'quick again' WHERE id = 3$$);
DELETE FROM claim WHERE id = 3;
COMMIT;
