package io.lockstep.scheduler.batch;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.TableSchema;
import java.util.List;

/**
 * A schema event whose signature holds. It is a barrier, and its unit shares no target transaction
 * with a later one unless it is held.
 *
 * @param event its JSON
 * @param commitsAtOnce whether its unit is known to be the last of its target transaction
 */
public record SchemaChange(CommitUnit unit, String event, boolean commitsAtOnce) implements Change {
  private static final KeyedTable LOG =
      new KeyedTable(
          new TableSchema(
              new QualifiedName("lockstep", "schema_log"),
              List.of(),
              TableSchema.Identity.NONE,
              List.of(),
              false,
              List.of(),
              List.of()));

  /** The source's table that the event came from. */
  @Override
  public KeyedTable table() {
    return LOG;
  }

  @Override
  public RecordType kind() {
    return RecordType.SCHEMA;
  }
}
