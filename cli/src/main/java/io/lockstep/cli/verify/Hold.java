package io.lockstep.cli.verify;

import io.lockstep.cli.status.ProgressWaiter;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.postgres.state.HoldStore;
import io.lockstep.postgres.state.Progress;
import io.lockstep.postgres.state.StagedReloadStore;
import io.lockstep.postgres.state.Status;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Set;

/** Pauses a stream's sink. The hold expires a few seconds after this process stops renewing it. */
public final class Hold implements AutoCloseable {

  private final Connection target;
  private final String stream;
  private final HoldStore store;
  private final Duration timeout;
  private final Thread renewer = new Thread(this::keepRenewing, "hold");

  /** Takes the connection over. Each wait for the sink fails after the timeout. */
  Hold(Connection target, String stream, Duration timeout) {
    this.timeout = timeout;
    this.target = target;
    this.stream = stream;
    this.store = new HoldStore(target, stream);
  }

  /**
   * Stops the stream where it is. Every transaction that the target will have was committed before
   * this returns.
   */
  void acquire() throws SQLException, InterruptedException {
    ProgressWaiter.await(
        target,
        stream,
        Duration.ofMillis(200),
        () -> !new StagedReloadStore(target, stream).isPending(),
        ProgressWaiter.failingAfter(timeout));
    if (!store.request()) {
      throw new CommandException(
          "Another lockstep verify or cutover is holding stream '"
              + stream
              + "'. Try again in a few seconds.");
    }
    renewer.setDaemon(true);
    renewer.start();
    await(Set.of(HoldStore.State.PAUSED));
  }

  /** Lets the stream go on to that LSN, and waits until it is there. */
  void moveTo(long lsn) throws SQLException, InterruptedException {
    store.moveTo(lsn);
    await(Set.of(HoldStore.State.REACHED, HoldStore.State.HOLDING));
  }

  /**
   * Whether a reload keeps the target from being as of an LSN: that lies among units that were held
   * for one, or tables are still catching up after one.
   */
  boolean missed(long lsn) throws SQLException {
    return Progress.read(target, stream)
        .filter(progress -> progress.applied().position().lsn() > lsn || progress.reloading())
        .isPresent();
  }

  private void await(Set<HoldStore.State> states) throws SQLException, InterruptedException {
    ProgressWaiter.await(
        target,
        stream,
        Duration.ofMillis(20),
        () -> states.contains(state()),
        ProgressWaiter.failingAfter(timeout));
  }

  /**
   * Reads the hold's state, and throws if its row is gone. The sink deletes the row before it moves
   * on, so a row proves that it has not.
   */
  private HoldStore.State state() throws SQLException {
    return store
        .state()
        .orElseThrow(
            () ->
                new CommandException(
                    "The hold on stream '"
                        + stream
                        + "' lapsed, since this process or its connection stalled. Try again."));
  }

  /** Throws if the stream may have moved since it was stopped. */
  void requireUnbroken() throws SQLException {
    state();
  }

  /** Whether changes from after the LSN are waiting. */
  public boolean holdsChangesBack() throws SQLException {
    return state() == HoldStore.State.HOLDING;
  }

  /** Fences the stream where it stands. */
  public void fence() throws SQLException {
    store.fence();
    if (!Status.isFenced(target, stream)) {
      throw new CommandException(
          "The hold on stream '" + stream + "' lapsed, so it was not fenced. Try again.");
    }
  }

  private void keepRenewing() {
    try {
      while (true) {
        Thread.sleep(1_000);
        store.renew();
      }
    } catch (InterruptedException | SQLException e) {
      Thread.currentThread().interrupt(); // The hold lapses, which its owner notices.
    }
  }

  @Override
  public void close() throws SQLException {
    renewer.interrupt();
    try (target) {
      if (!target.isClosed()) {
        store.release();
      }
    }
  }
}
