-- A stored generated column gets a new expression on the source. The target must not go on computing the old one unnoticed.
-- @requires 17
-- @schema
CREATE TABLE line (id int PRIMARY KEY, net int, gross int GENERATED ALWAYS AS (net * 119 / 100) STORED);
-- @existing
INSERT INTO line VALUES (1, 1000), (2, 2000);
-- @changes
ALTER TABLE line ALTER gross SET EXPRESSION AS (net * 121 / 100);
INSERT INTO line VALUES (3, 3000);
SELECT pg_sleep(8);
-- @stops SET EXPRESSION AS (net * 121 / 100)
