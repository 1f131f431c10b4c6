package io.lockstep.sink.apply;

import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.TableChange;
import java.sql.SQLException;
import java.util.List;

/**
 * Applies changes with the effect of source order, and settles their conflicts. Every earlier batch
 * has committed by then. One worker owns it.
 */
public interface ChangeApplier {
  void applyRows(List<RowChange> changes) throws SQLException;

  /** Applies consecutive barriers of one unit: its loads, its truncates or its table schemas. */
  void applyBarriers(List<TableChange> barriers) throws SQLException;
}
