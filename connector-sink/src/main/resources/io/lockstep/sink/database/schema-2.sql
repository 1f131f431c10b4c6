-- Version 2 of the schema lockstep.

-- For stock Debezium: until when a JDBC sink applied the topics, in milliseconds since 1970, or 0.
ALTER TABLE lockstep.streams ADD other_sink_until bigint NOT NULL DEFAULT 0;

-- For stock Debezium: how far each partition's snapshot rows are applied, and from which snapshot.
CREATE TABLE lockstep.readings (
  name text,
  topic text,
  partition int,
  next_offset bigint NOT NULL,
  snapshot bigint NOT NULL,
  PRIMARY KEY (name, topic, partition)
);
