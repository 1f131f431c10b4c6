-- A new table is being written when it joins the publication. Its later rows arrive, on servers before 17.5, 16.9, 15.13 and 14.18 too.
-- @server 17.4
-- @schema
CREATE EXTENSION dblink;
-- @changes
SELECT dblink_connect('writer', format('host=%s port=%s dbname=%s user=%s password=%s', :'HOST', :'PORT', :'DBNAME', :'USER', :'PASSWORD'));
CREATE TABLE arrival (id int PRIMARY KEY);
SELECT dblink_exec('writer', 'BEGIN; INSERT INTO arrival VALUES (1)');
SELECT pg_sleep(5);
SELECT dblink_exec('writer', 'COMMIT');
SELECT pg_sleep(6);
INSERT INTO arrival VALUES (2), (3);
