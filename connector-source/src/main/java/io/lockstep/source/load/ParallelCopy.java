package io.lockstep.source.load;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.Row;
import io.lockstep.source.config.SourceConfig;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads ranges of tables on several connections that share one snapshot, each with a thread of its
 * own. The capture thread takes the rows, in the ranges' order.
 */
final class ParallelCopy implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(ParallelCopy.class);
  private static final Duration LOCK_TIMEOUT = Duration.ofSeconds(30);
  private static final Duration IDLE_WAIT = Duration.ofMillis(100);
  private static final int BATCH_BYTES = 512 << 10;
  private static final int ROW_OVERHEAD_BYTES = 64;

  /**
   * How far a reader may be ahead in one range. Most ranges fit, so that their tables are unlocked
   * at once.
   */
  private static final int QUEUED_BATCHES = 6;

  /** A load of fewer ranges than this for each connection takes fewer connections. */
  private static final int RANGES_PER_READER = 16;

  /** Takes the ranges' rows, on the capture thread. */
  interface Handler {
    void rows(TableRange range, List<Row> rows) throws SQLException;

    /** A range is not {@code read} if its table has changed since the snapshot, or stays locked. */
    default void end(TableRange range, boolean read) throws SQLException {}

    /** No rows have come for a moment. */
    default void idle() throws SQLException {}
  }

  /** What a reader has for the capture thread. */
  private sealed interface Result {}

  private record Rows(List<Row> rows) implements Result {}

  private record Ended(boolean read) implements Result {}

  private record Failed(Throwable cause) implements Result {}

  private record Request(TableRange range, BlockingQueue<Result> results) {}

  private final Sessions sessions;
  private final ExportedSnapshot snapshot;
  private final TableCopier copier;
  private final int readers;
  private final BlockingQueue<Request> requests = new LinkedBlockingQueue<>();
  private final Set<Long> unreadable = ConcurrentHashMap.newKeySet();
  private final List<Thread> threads = new ArrayList<>();
  private final ArrayDeque<Request> open = new ArrayDeque<>();
  private Iterator<TableRange> unread = Collections.emptyIterator();

  ParallelCopy(SourceConfig config, ExportedSnapshot snapshot, TableCopier copier, long ranges) {
    this.sessions = config.sessions();
    this.snapshot = snapshot;
    this.copier = copier;
    this.readers = (int) Math.min(config.snapshotThreads(), 1 + ranges / RANGES_PER_READER);
  }

  /** Starts the readers. The snapshot's connection is theirs during each {@link #read}. */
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
      Thread thread = new Thread(() -> serve(own), "lockstep-source-load-" + threads.size());
      thread.setDaemon(true);
      threads.add(thread);
      thread.start();
    }
  }

  void read(Stream<TableRange> ranges, Handler handler) throws SQLException, InterruptedException {
    request(ranges);
    while (!isDone()) {
      poll(handler, IDLE_WAIT);
    }
  }

  /** Begins to read ranges, whose rows {@link #poll} hands over. */
  void request(Stream<TableRange> ranges) {
    unread = ranges.iterator();
    requestMore();
  }

  private void requestMore() {
    while (unread.hasNext() && open.size() <= threads.size()) {
      open.add(new Request(unread.next(), new ArrayBlockingQueue<>(QUEUED_BATCHES)));
      requests.add(open.getLast());
    }
  }

  boolean isDone() {
    return open.isEmpty();
  }

  /** Makes one call of the handler. */
  void poll(Handler handler, Duration wait) throws SQLException, InterruptedException {
    Request request = open.element();
    Result result = request.results().poll(wait.toNanos(), TimeUnit.NANOSECONDS);
    if (result instanceof Rows batch) {
      handler.rows(request.range(), batch.rows());
    } else if (result instanceof Ended ended) {
      handler.end(open.remove().range(), ended.read());
      requestMore();
    } else if (result instanceof Failed failed) {
      if (failed.cause() instanceof SQLException cause) {
        throw cause;
      }
      throw new IllegalStateException("A table could not be read", failed.cause());
    } else {
      handler.idle();
    }
  }

  private void serve(ExportedSnapshot own) {
    try {
      while (true) {
        Request request = requests.take();
        try {
          serve(own, request);
        } catch (SQLException | RuntimeException | Error e) {
          request.results().put(new Failed(e));
          return;
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void serve(ExportedSnapshot own, Request request)
      throws SQLException, InterruptedException {
    Batcher batcher = new Batcher(request.results());
    long oid = request.range().table().oid();
    boolean read = !unreadable.contains(oid) && copier.copy(own, request.range(), false, batcher);
    if (!read) {
      unreadable.add(oid);
    }
    batcher.handOver();
    request.results().put(new Ended(read));
  }

  private static final class Batcher implements TableCopier.RowHandler {
    private final BlockingQueue<Result> results;
    private List<Row> rows = new ArrayList<>();
    private long bytes;

    Batcher(BlockingQueue<Result> results) {
      this.results = results;
    }

    @Override
    public void accept(Row row, int length) throws InterruptedException {
      rows.add(row);
      bytes += length + ROW_OVERHEAD_BYTES;
      if (bytes >= BATCH_BYTES) {
        handOver();
      }
    }

    void handOver() throws InterruptedException {
      if (!rows.isEmpty()) {
        results.put(new Rows(rows));
        // A batch with a long row takes as many places as it has bytes for.
        for (long more = Math.min(QUEUED_BATCHES, bytes / BATCH_BYTES - 1); more > 0; more--) {
          results.put(new Rows(List.of()));
        }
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
