package io.lockstep.postgres.snapshot;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import org.jspecify.annotations.Nullable;

/** One snapshot of a database, which several connections read at once. */
public final class ParallelSnapshotReader implements AutoCloseable {
  /** Work on one of the connections. */
  public interface Job {
    void run(Connection connection) throws SQLException;
  }

  private final Sessions sessions;
  private final Connection connection;
  private final BlockingQueue<Connection> idle;
  private final ExecutorService threads;

  private ParallelSnapshotReader(
      Sessions sessions, Connection connection, BlockingQueue<Connection> idle) {
    this.sessions = sessions;
    this.connection = connection;
    this.idle = idle;
    this.threads = Executors.newFixedThreadPool(idle.size());
  }

  /**
   * Joins an exported snapshot, or takes a new one if that is null. Closing the reader closes the
   * sessions.
   */
  public static ParallelSnapshotReader open(
      Sessions sessions, @Nullable ExportedSnapshot snapshot, int jobs) throws SQLException {
    try {
      Connection first =
          ExportedSnapshot.begin(sessions, snapshot == null ? null : snapshot.export());
      String name = export(first);
      BlockingQueue<Connection> idle = new LinkedBlockingQueue<>();
      while (idle.size() < jobs) {
        idle.add(ExportedSnapshot.begin(sessions, name));
      }
      return new ParallelSnapshotReader(sessions, first, idle);
    } catch (SQLException e) {
      sessions.close();
      throw e;
    }
  }

  private static String export(Connection connection) throws SQLException {
    return Sql.text(connection, "SELECT pg_export_snapshot()");
  }

  /** A connection for the calling thread. */
  public Connection connection() {
    return connection;
  }

  public Future<?> submit(Job job) {
    return threads.submit(
        () -> {
          Connection lent = idle.take();
          try {
            job.run(lent);
            return null;
          } finally {
            idle.add(lent);
          }
        });
  }

  @Override
  public void close() {
    threads.shutdownNow();
    sessions.close();
  }
}
