package io.lockstep.source.load;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.Row;
import io.lockstep.source.config.SourceConfig;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.TimeUnit;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads ranges of tables on several connections that share one snapshot, each with a thread of its
 * own. The capture thread takes the rows.
 */
final class ParallelCopy implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ParallelCopy.class);
  private static final Duration LOCK_TIMEOUT = Duration.ofSeconds(30);

  /**
   * Keeps snapshot chunks small, so a sink can take each whole and spread them over its
   * connections.
   */
  static final int BATCH_ROWS = 1_000;

  static final int BATCH_BYTES = 512 << 10;

  /** What a reader has for the capture thread. */
  sealed interface Result {}

  record Rows(TableRange range, List<Row> rows, long bytes) implements Result {}

  /**
   * A range has ended. It is not {@code read} if its table has changed since the snapshot, or stays
   * locked.
   */
  record Ended(TableRange range, boolean read) implements Result {}

  private record Failed(Throwable cause) implements Result {}

  private final Sessions sessions;
  private final ExportedSnapshot snapshot;
  private final TableCopier copier;
  private final Queue<TableRange> unread;
  private final int readers;
  private final Set<Long> unreadable = ConcurrentHashMap.newKeySet();
  private final BlockingQueue<Result> results;
  private final List<Thread> threads = new ArrayList<>();

  /** A small load takes no more connections than the snapshot's own. */
  ParallelCopy(
      SourceConfig config, ExportedSnapshot snapshot, TableCopier copier, List<TableRange> ranges) {
    this.sessions = config.sessions();
    this.snapshot = snapshot;
    this.copier = copier;
    this.unread = new ConcurrentLinkedQueue<>(ranges);
    int worth =
        (int) Math.ceil(ranges.stream().mapToDouble(TableRange::weight).sum() / TableRange.PAGES);
    this.readers = Math.max(1, Math.min(config.snapshotThreads(), Math.min(worth, ranges.size())));
    this.results = new ArrayBlockingQueue<>(2 * readers);
  }

  /** Starts the readers. The snapshot's connection is theirs until every range has ended. */
  void start() throws SQLException {
    List<ExportedSnapshot> joined = new ArrayList<>(List.of(snapshot));
    String name = readers > 1 ? snapshot.export() : "";
    try {
      while (joined.size() < readers) {
        joined.add(snapshot.join(sessions, name));
      }
    } catch (SQLException e) {
      if (!SqlErrors.state(e).equals(SqlErrors.TOO_MANY_CONNECTIONS)) {
        throw e;
      }
      LOG.warn(
          "The load reads on {} connections of {}: {}", joined.size(), readers, e.getMessage());
    }
    for (ExportedSnapshot own : joined) {
      own.setLockTimeout(LOCK_TIMEOUT);
      Thread thread = new Thread(() -> read(own), "lockstep-source-load-" + threads.size());
      thread.setDaemon(true);
      threads.add(thread);
      thread.start();
    }
  }

  /** The next result, or null after a short wait. */
  @Nullable Result poll() throws SQLException, InterruptedException {
    Result result = results.poll(100, TimeUnit.MILLISECONDS);
    if (result instanceof Failed failed) {
      if (failed.cause() instanceof SQLException cause) {
        throw cause;
      }
      throw new IllegalStateException("A table could not be read", failed.cause());
    }
    return result;
  }

  private void read(ExportedSnapshot own) {
    try {
      try {
        for (TableRange range = unread.poll(); range != null; range = unread.poll()) {
          read(own, range);
        }
      } catch (SQLException | RuntimeException | Error e) {
        results.put(new Failed(e));
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void read(ExportedSnapshot own, TableRange range)
      throws SQLException, InterruptedException {
    Batcher batcher = new Batcher(range);
    boolean read =
        !unreadable.contains(range.table().oid()) && copier.copy(own, range, false, batcher);
    if (!read) {
      unreadable.add(range.table().oid());
    }
    batcher.handOver();
    results.put(new Ended(range, read));
  }

  private final class Batcher implements TableCopier.RowHandler {
    private final TableRange range;
    private List<Row> rows = new ArrayList<>();
    private long bytes;

    Batcher(TableRange range) {
      this.range = range;
    }

    @Override
    public void accept(Row row, int length) throws InterruptedException {
      rows.add(row);
      bytes += length;
      if (rows.size() >= BATCH_ROWS || bytes >= BATCH_BYTES) {
        handOver();
      }
    }

    void handOver() throws InterruptedException {
      if (!rows.isEmpty()) {
        results.put(new Rows(range, rows, bytes));
        rows = new ArrayList<>();
        bytes = 0;
      }
    }
  }

  @Override
  public void close() {
    threads.forEach(Thread::interrupt);
    sessions.close();
  }
}
