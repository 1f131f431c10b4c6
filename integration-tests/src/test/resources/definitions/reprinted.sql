-- Definitions whose text changes when it is parsed and printed again.
CREATE TABLE reprint (n int, state varchar(9) CHECK (state IN ('a, b', 'it''s (', 'c')), CHECK (n BETWEEN 1 AND 9 AND n <> 5), CHECK (n NOT BETWEEN 1 AND 2 OR state NOT IN ('x', 'y')))
CREATE INDEX ON reprint (n) WHERE state IN ('a', 'b') AND n BETWEEN 1 AND 3
CREATE VIEW reprinted AS SELECT 'a' AS kind, n, NULL::int AS m FROM reprint WHERE n BETWEEN 1 AND 2 AND state IN ('a', 'b') UNION ALL SELECT 'b', n, NULL FROM reprint WHERE EXISTS (SELECT 'x' FROM reprint)
