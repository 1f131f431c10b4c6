package io.lockstep.sink.debezium;

import io.lockstep.sink.schema.SchemaPolicy;

/**
 * Debezium's records do not have the source's own types and constraints, and its snapshots repeat
 * rows that its changes have too.
 */
public final class DebeziumSchemaPolicy implements SchemaPolicy {
  @Override
  public boolean hasExactSchemas() {
    return false;
  }

  @Override
  public boolean loadsOverlapChanges() {
    return true;
  }

  @Override
  public String adviceForExistingRows() {
    return " To take over from a JDBC sink, see start.from.";
  }
}
