package io.lockstep.sink.multimaster;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.schema.SchemaPolicy;
import io.lockstep.sink.target.CannotApplyException;
import io.lockstep.sink.target.WaitingException;
import java.util.ArrayList;
import java.util.List;

/**
 * On a writable node the operator runs the DDL, and applications write the tables too. The node's
 * one worker owns this.
 */
public final class NodeSchemaPolicy implements SchemaPolicy {
  private final boolean merges;
  private final List<AddedColumn> added = new ArrayList<>();

  public NodeSchemaPolicy(SinkConfig config) {
    this.merges = config.existingRows() == SinkConfig.ExistingRows.MERGE;
  }

  @Override
  public boolean ownsTables() {
    return false;
  }

  @Override
  public void beforeDdl(Change cause, String statement) {
    throw new WaitingException(
        "this node to get its peer's DDL for table %s, such as: %s"
            .formatted(cause.table().name(), statement));
  }

  /** Refuses a new primary key. Row versions are stored by key, so a new key has none. */
  @Override
  public void beforeRedefining(TableChange change, TableSchema previous) {
    List<String> key = change.table().schema().keyNames();
    if (!merges && !previous.keyNames().equals(key)) {
      throw new CannotApplyException(
          change,
          "latest-wins cannot make it converge: its primary key has changed from "
              + previous.keyNames()
              + " to "
              + key
              + ", and writes under one key cannot be settled against those under the other. Stop the table's writers, give it the same key and rows on every node,"
              + " set load.existing.rows=merge until the sink is past this, and restart the task.");
    }
  }

  @Override
  public void beforeReload(TableChange load) {
    if (!merges) {
      throw new CannotApplyException(
          load,
          "a reload takes the place of changes, and has no versions to settle them by. Stop the table's writers, make it equal on every node, set load.existing.rows=merge, and restart the task.");
    }
  }

  /**
   * Leaves the column to {@link LatestWinsApplier}. One that is new in a load needs nothing: it was
   * renamed or rewritten, so its old rows have values.
   */
  @Override
  public boolean takesOverBackfill(Change cause, Column column, String rows) {
    if (cause.kind() == TableChange.Kind.DESCRIBE) {
      added.add(new AddedColumn(cause, column, rows));
    }
    return true;
  }

  List<AddedColumn> takeAddedColumns() {
    List<AddedColumn> taken = List.copyOf(added);
    added.clear();
    return taken;
  }
}
