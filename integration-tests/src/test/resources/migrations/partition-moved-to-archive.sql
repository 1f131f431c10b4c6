-- A partition is detached from the live table and attached to an archive table. Its rows move from one to the other.
-- @schema
CREATE TABLE call (id int, year int, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE call_2024 PARTITION OF call FOR VALUES IN (2024);
CREATE TABLE call_2025 PARTITION OF call FOR VALUES IN (2025);
CREATE TABLE call_archive (id int, year int, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
CREATE TABLE call_2023 PARTITION OF call_archive FOR VALUES IN (2023);
-- @existing
INSERT INTO call SELECT n, 2024 + n % 2 FROM generate_series(1, 20) n;
INSERT INTO call_archive VALUES (0, 2023);
-- @changes
BEGIN;
ALTER TABLE call DETACH PARTITION call_2024;
ALTER TABLE call_archive ATTACH PARTITION call_2024 FOR VALUES IN (2024);
COMMIT;
INSERT INTO call VALUES (21, 2025);
SELECT pg_sleep(8);
-- @stops ATTACH PARTITION "public"."call_2024" FOR VALUES IN (2024)
