package io.lockstep.sink.pipeline;

import io.lockstep.postgres.state.HoldStore;
import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.scheduler.batch.Scheduler;
import java.sql.SQLException;

/**
 * Obeys holds: it keeps the scheduler from passing a hold's LSN, and tells the holder where the
 * stream is.
 */
final class HoldJob implements MaintenanceJob {
  private final ProgressStore store;
  private final Dispatcher dispatcher;
  private boolean held;

  HoldJob(ProgressStore store, Dispatcher dispatcher) {
    this.store = store;
    this.dispatcher = dispatcher;
  }

  /** Applies any hold before the first batch, since an earlier pipeline may have answered it. */
  @Override
  public void prepare() throws SQLException {
    held = HoldStore.current(store).map(hold -> dispatcher.limit(hold.lsn())).isPresent();
  }

  @Override
  public void run() throws SQLException, InterruptedException {
    HoldStore.Hold hold = HoldStore.current(store).orElse(null);
    if (hold != null) {
      HoldStore.answer(store, hold, dispatcher.limit(hold.lsn()).take());
    } else if (held) {
      dispatcher.limit(Scheduler.NO_LIMIT).take();
    }
    held = hold != null;
  }

  @Override
  public long intervalMillis() {
    return held ? 50 : 1_000;
  }
}
