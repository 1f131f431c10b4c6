-- A plain table becomes the first partition of a new one that takes its name.
-- @schema
CREATE TABLE trip (id int, year int, PRIMARY KEY (id, year));
-- @existing
INSERT INTO trip SELECT n, 2025 FROM generate_series(1, 10) n;
-- @changes
BEGIN;
ALTER TABLE trip RENAME TO trip_2025;
CREATE TABLE trip (id int, year int, PRIMARY KEY (id, year)) PARTITION BY LIST (year);
ALTER TABLE trip ATTACH PARTITION trip_2025 FOR VALUES IN (2025);
CREATE TABLE trip_2026 PARTITION OF trip FOR VALUES IN (2026);
COMMIT;
INSERT INTO trip VALUES (11, 2025), (12, 2026);
