-- COPY writes many rows at one log position. Every row arrives once, identical keyless ones included.
-- @schema
CREATE TABLE loaded (id int PRIMARY KEY);
CREATE TABLE loaded_keyless (v text);
-- @changes
COPY loaded FROM PROGRAM 'seq 5000';
BEGIN;
COPY loaded_keyless FROM PROGRAM 'seq 2500';
COPY loaded_keyless FROM STDIN;
twin
twin
tab\there

\N
\N
\.
DELETE FROM loaded WHERE id % 1000 = 0;
COMMIT;
