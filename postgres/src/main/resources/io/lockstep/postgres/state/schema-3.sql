-- Version 3 of the schema lockstep.

-- For a stream from another writable node: no version older than this can still come from it, in
-- microseconds since 1970. Tombstones stay until every such stream has passed them.
ALTER TABLE lockstep.streams ADD floor bigint;
