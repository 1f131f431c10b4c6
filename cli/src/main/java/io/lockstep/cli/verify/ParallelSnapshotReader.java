package io.lockstep.cli.verify;

import io.lockstep.cli.stream.ReplicatedTables;
import io.lockstep.embedded.ConnectionInfo;
import io.lockstep.sink.database.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.LinkedBlockingQueue;
import org.jspecify.annotations.Nullable;

/** One snapshot of a database, which several connections read at once. */
final class ParallelSnapshotReader implements AutoCloseable {
  /** Work on one of the connections. */
  interface Job {
    void run(Connection connection) throws SQLException;
  }

  private static final String BEGIN = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

  /** For the calling thread. */
  final Connection connection;

  private final List<Connection> all = new ArrayList<>();
  private final BlockingQueue<Connection> idle = new LinkedBlockingQueue<>();
  private final ExecutorService threads;

  /** Takes a snapshot now, or joins one that another session has exported. */
  ParallelSnapshotReader(ConnectionInfo database, @Nullable String exported, int jobs)
      throws SQLException {
    threads = Executors.newFixedThreadPool(jobs);
    try {
      connection = join(database, exported);
      String own = Sql.texts(connection, "SELECT pg_export_snapshot()").get(0);
      while (idle.size() < jobs) {
        idle.add(join(database, own));
      }
    } catch (SQLException e) {
      close();
      throw e;
    }
  }

  private Connection join(ConnectionInfo database, @Nullable String exported) throws SQLException {
    Connection joined = ReplicatedTables.open(database);
    all.add(joined);
    Sql.execute(
        joined,
        BEGIN
            + (exported == null
                ? ""
                : "; SET TRANSACTION SNAPSHOT '" + exported.replace("'", "''") + "'"));
    return joined;
  }

  Future<?> submit(Job job) {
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
  public void close() throws SQLException {
    threads.shutdownNow();
    for (Connection each : all) {
      each.abort(Runnable::run);
    }
  }
}
