package io.lockstep.sink.pipeline;

import java.sql.SQLException;

/** Periodic work on the control connection. The maintenance thread runs it. */
public interface MaintenanceJob {
  /** Called once on the task's thread, before the first batch. */
  default void prepare() throws SQLException {}

  void run() throws SQLException, InterruptedException;

  /** How long to wait before the next run. */
  default long intervalMillis() {
    return 1_000;
  }
}
