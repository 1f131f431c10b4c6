package io.lockstep.source.load;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.wal.SourceServer;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.FutureTask;

/**
 * A snapshot that is being taken on a thread of its own. That waits for the transactions in
 * progress, which may last hours or be waiting for this connector, so the stream goes on meanwhile.
 */
final class PendingSnapshot implements ExportedSnapshot.Listener, AutoCloseable {
  private final Sessions sessions;
  private final FutureTask<ExportedSnapshot> task;
  private volatile int backend;

  PendingSnapshot(SourceConfig config, Duration timeout) {
    this.sessions = config.sessions();
    this.task = new FutureTask<>(() -> ExportedSnapshot.ofTemporarySlot(sessions, timeout, this));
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

  /** The backends that block the snapshot. Its LSN will lie after their transactions end. */
  List<Integer> blockers(SourceServer server) throws SQLException {
    return backend == 0 ? List.of() : server.blockersOf(backend);
  }

  boolean isDone() {
    return task.isDone();
  }

  ExportedSnapshot get() throws SQLException, InterruptedException {
    try {
      return task.get();
    } catch (ExecutionException e) {
      if (e.getCause() instanceof SQLException cause) {
        throw cause;
      }
      throw new IllegalStateException(e.getCause());
    }
  }

  /** Cancels the attempt, or closes the snapshot if it has been taken. */
  @Override
  public void close() {
    sessions.close();
  }
}
