-- Enough rows in one statement for a single pass down the key's index.
-- @schema
CREATE TABLE by_text (k varchar(40) PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, v text);
CREATE TABLE by_uuid (k uuid PRIMARY KEY, v int);
CREATE TABLE by_number (k bigint PRIMARY KEY, v int);
ALTER TABLE by_number REPLICA IDENTITY FULL;
-- @existing
INSERT INTO by_text (k) SELECT 'k"\,' || i FROM generate_series(1, 900) i;
INSERT INTO by_uuid SELECT md5(i::text)::uuid, i FROM generate_series(1, 900) i;
INSERT INTO by_number SELECT i, i FROM generate_series(1, 900) i;
-- @changes
BEGIN;
UPDATE by_text SET v = k WHERE n > 300;
DELETE FROM by_text WHERE n <= 300;
UPDATE by_uuid SET k = md5(k::text)::uuid WHERE v % 2 = 0;
DELETE FROM by_uuid WHERE v % 2 = 1;
UPDATE by_number SET k = -k, v = NULL WHERE k > 300;
DELETE FROM by_number WHERE k > 0;
COMMIT;
