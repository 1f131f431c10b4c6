package io.lockstep.source.capture;

import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Sessions;
import io.lockstep.source.postgres.Slots;
import io.lockstep.source.postgres.Snapshot;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

/**
 * A snapshot that is being taken on a thread of its own. That waits for the transactions in
 * progress, which may last hours or be waiting for this connector, so the stream goes on meanwhile.
 */
final class PendingSnapshot implements Snapshot.Listener, AutoCloseable {
  private final Sessions sessions;
  private final FutureTask<Snapshot> task;
  private volatile int backend;

  PendingSnapshot(SourceConfig config, Duration patience) {
    this.sessions = new Sessions(config);
    this.task = new FutureTask<>(() -> Snapshot.ofTemporarySlot(sessions, config, patience, this));
  }

  void start() {
    Thread thread = new Thread(task, "lockstep-source-snapshot");
    thread.setDaemon(true);
    thread.start();
  }

  @Override
  public void creating(int walSender) {
    backend = walSender;
  }

  /**
   * The backends that it is waiting for. Its position will lie after the end of their transactions.
   */
  List<Integer> blockers(Slots slots) throws SQLException {
    return backend == 0 ? List.of() : slots.blockersOf(backend);
  }

  boolean isDone() {
    return task.isDone();
  }

  Snapshot get() throws SQLException, InterruptedException {
    try {
      return task.get();
    } catch (ExecutionException e) {
      if (e.getCause() instanceof SQLException cause) {
        throw cause;
      }
      throw new IllegalStateException(e.getCause());
    }
  }

  /** Ends it, or the snapshot that it has become. */
  @Override
  public void close() {
    sessions.abortAll();
  }
}
