-- The publication is told to leave deletes out while the stream runs. That is refused at a start, so it must not pass unnoticed later.
-- @schema
CREATE TABLE message (id int PRIMARY KEY, body text);
-- @existing
INSERT INTO message SELECT n, 'message ' || n FROM generate_series(1, 20) n;
-- @changes
ALTER PUBLICATION lockstep SET (publish = 'insert, update');
DELETE FROM message WHERE id <= 10;
SELECT pg_sleep(8);
-- @stops SET (publish = 'insert, update, delete, truncate')
-- @source-remedy
ALTER PUBLICATION lockstep SET (publish = 'insert, update, delete, truncate');
