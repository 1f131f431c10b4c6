-- Version 1 of a synchronous node's tables. A later version is a file of its own that alters these.

-- Who this node is. The secret signs its messages, since any role can write to the WAL. Row security
-- hides it from all but the owner, also from members of pg_read_all_data. While there is an obstacle, no write commits.
CREATE TABLE lockstep.node (
  stream text PRIMARY KEY,
  name text NOT NULL,
  installation bigint NOT NULL,
  slot text NOT NULL,
  obstacle text,
  removed boolean NOT NULL DEFAULT false,
  version int NOT NULL DEFAULT 1,
  secret bytea NOT NULL DEFAULT uuid_send(gen_random_uuid()) || uuid_send(gen_random_uuid())
);
ALTER TABLE lockstep.node ENABLE ROW LEVEL SECURITY;

-- How far the log is applied, in one row. The offset is the key for the reason given at lockstep.progress.
CREATE TABLE lockstep.rounds (
  next_offset bigint PRIMARY KEY,
  round bigint NOT NULL,
  checksum bigint NOT NULL,
  open_offsets bigint[] NOT NULL
) WITH (${vacuum});
INSERT INTO lockstep.rounds VALUES (0, 0, 0, '{}');

-- The proposals that their own sessions have committed, until the sink has finished their round.
CREATE TABLE lockstep.commits (id bigint PRIMARY KEY) WITH (${vacuum});

-- The rows that open transactions have written. No row here or in seals is ever committed.
CREATE UNLOGGED TABLE lockstep.writes (xid xid8 NOT NULL, place bigint NOT NULL, relation oid NOT NULL, change bytea NOT NULL) WITH (${vacuum});
ALTER TABLE lockstep.writes ALTER change SET STORAGE EXTERNAL;
CREATE INDEX ON lockstep.writes (xid);

-- Each row queues the trigger that runs at COMMIT.
CREATE UNLOGGED TABLE lockstep.seals (xid xid8 NOT NULL, probe boolean NOT NULL) WITH (${vacuum});
CREATE INDEX ON lockstep.seals (xid);

-- The sink's answers, until their transactions have ended.
CREATE UNLOGGED TABLE lockstep.verdicts (id bigint, yes boolean, PRIMARY KEY (id, yes)) WITH (${vacuum});

-- The number of the advisory lock that the sink will release after its next verdicts, and the digest
-- of the catalog as the source connector has last examined it. Any snapshot sees a sequence's latest value.
CREATE UNLOGGED SEQUENCE lockstep.wakeup AS int MINVALUE -2147483648;
CREATE SEQUENCE lockstep.examined MINVALUE -9223372036854775808;

GRANT USAGE ON SCHEMA lockstep TO PUBLIC;
