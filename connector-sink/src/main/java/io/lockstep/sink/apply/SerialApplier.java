package io.lockstep.sink.apply;

import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.ReloadChange;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.SchemaChange;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.ReloadStaging;
import io.lockstep.sink.schema.TableMappings;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/**
 * Applies a batch in source order. It divides the changes into runs of rows and runs of barriers,
 * logs those of skipped transactions, and gives the rest to a {@link ChangeApplier}.
 */
public record SerialApplier(
    Connection connection,
    SinkConfig config,
    TableMappings mappings,
    ChangeApplier applier,
    ConflictLog log,
    ReloadApplier reloads) {
  /**
   * Whether the scheduler asked for source order, a transaction is to be skipped, or a trigger must
   * see the rows in order.
   */
  boolean isNeededFor(Batch batch) {
    return batch.inOrder()
        || (!config.skipped().isEmpty()
            && batch.changes().stream().anyMatch(change -> config.skips(change.unit())))
        || mappings.fireTriggers(batch.changes());
  }

  void apply(List<Change> changes) throws SQLException {
    int start = 0;
    for (int end = 1; end <= changes.size(); end++) {
      if (end == changes.size() || !belongTogether(changes.get(end - 1), changes.get(end))) {
        applyRun(changes.subList(start, end));
        start = end;
      }
    }
  }

  private boolean belongTogether(Change a, Change b) {
    if (a instanceof RowChange && b instanceof RowChange) {
      return skips(a) == skips(b) && a.unit().kind() == b.unit().kind();
    }
    return a instanceof TableChange
        && b instanceof TableChange
        && a.unit().equals(b.unit())
        && (a.kind() == b.kind() || b.kind() == TableChange.Kind.DETACH);
  }

  /** A skipped transaction's changes are staged like any others, and skipped from there. */
  private boolean skips(Change change) {
    return config.skips(change.unit()) && !change.table().equals(ReloadStaging.TABLE);
  }

  private void applyRun(List<Change> run) throws SQLException {
    if (run.get(0) instanceof SchemaChange change) {
      // Later transactions need it even if its own is skipped.
      mappings.apply(connection, change);
    } else if (run.get(0) instanceof ReloadChange change) {
      reloads.apply(change);
    } else if (skips(run.get(0))) {
      log.skipped(run);
    } else if (run.get(0) instanceof RowChange) {
      applier.applyRows(Change.cast(run, RowChange.class));
    } else {
      applier.applyBarriers(Change.cast(run, TableChange.class));
    }
  }
}
