package io.lockstep.cli.verify;

import static java.util.Objects.requireNonNull;

import io.lockstep.cli.stream.Progress;
import io.lockstep.cli.stream.ReplicatedTables;
import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectionInfo;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.database.SqlErrors;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Snapshot;
import io.lockstep.source.postgres.SourceConnections;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.ObjDoubleConsumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** A snapshot of the source, and one of the target that should equal it. */
public final class Verification implements AutoCloseable {
  /**
   * For how long a transaction on the source may keep the snapshot waiting, and with it the sink:
   * at the first attempt, and at most.
   */
  private static final Duration LEAST_PAUSE = Duration.ofSeconds(2);

  private static final Duration MOST_PAUSE = Duration.ofSeconds(10);

  private final ReplicatedTables replicated;
  private final Cleanup open = new Cleanup();
  private final ParallelSnapshotReader source;
  private final ParallelSnapshotReader target;
  private @Nullable Hold hold;

  /**
   * Takes the snapshots. If a long transaction is in the way, the stream goes on until that has
   * ended.
   *
   * @param stream the stream to hold at the source's snapshot, until {@link #release}; or null if
   *     nothing is writing
   */
  public static Verification take(
      ConnectionInfo from,
      ConnectionInfo to,
      ReplicatedTables replicated,
      @Nullable String stream,
      int jobs,
      OpenTransactionWaiter writers)
      throws SQLException, InterruptedException {
    for (Duration pause = LEAST_PAUSE;
        ;
        pause = Collections.min(List.of(pause.multipliedBy(2), MOST_PAUSE))) {
      try {
        return new Verification(from, to, replicated, stream, jobs, pause);
      } catch (SQLTimeoutException e) {
        writers.outlast();
      }
    }
  }

  private Verification(
      ConnectionInfo from,
      ConnectionInfo to,
      ReplicatedTables replicated,
      @Nullable String stream,
      int jobs,
      Duration pause)
      throws SQLException, InterruptedException {
    this.replicated = replicated;
    try {
      if (stream == null) {
        source = open.add(new ParallelSnapshotReader(from, null, jobs));
        target = open.add(new ParallelSnapshotReader(to, null, jobs));
        return;
      }
      // The sink is stopped first, or it could pass the snapshot before it heard of it.
      Hold held = open.add(new Hold(to, stream));
      hold = held;
      try (Snapshot snapshot = snapshot(ConnectorSpec.source(stream, from), pause)) {
        source = open.add(new ParallelSnapshotReader(from, snapshot.export(), jobs));
        // Stock Debezium sends nothing while the source is idle, and the sink must see something
        // later.
        Progress.sourceEnd(from);
        held.moveTo(snapshot.lsn());
      }
      target = open.add(new ParallelSnapshotReader(to, null, jobs));
      held.requireUnbroken();
    } catch (SQLException | InterruptedException | RuntimeException e) {
      close();
      throw e;
    }
  }

  private static Snapshot snapshot(ConnectorSpec capture, Duration pause)
      throws SQLTimeoutException {
    SourceConfig config = new SourceConfig(capture.config());
    try {
      return Snapshot.ofTemporarySlot(
          new SourceConnections(config), config, pause, new Snapshot.Listener() {});
    } catch (SQLException e) {
      if (SqlErrors.state(e).equals(SqlErrors.LOCK_TIMEOUT)) {
        throw new SQLTimeoutException(e);
      }
      throw new IllegalStateException(
          "Cannot take a snapshot of the source at a known position: "
              + e.getMessage()
              + "\nThat needs a role with REPLICATION, and a free replication slot.",
          e);
    }
  }

  public Hold hold() {
    return requireNonNull(hold);
  }

  /** Lets the stream go on. */
  public void release() throws SQLException {
    if (hold != null) {
      hold.close();
    }
  }

  /**
   * Compares the tables that {@code wanted} takes. {@code progress} learns which is being read, and
   * the share that is done.
   */
  public List<TableDiff> compare(
      Predicate<QualifiedName> wanted, int mostKeys, ObjDoubleConsumer<String> progress)
      throws SQLException, InterruptedException {
    List<TablePair> pairs =
        TablePair.all(source.connection, target.connection, replicated).stream()
            .filter(pair -> wanted.test(pair.table()))
            .toList();
    if (pairs.isEmpty()) {
      throw new IllegalStateException(
          "The source has no replicated table to compare. Check --source, the filters and the tables' names.");
    }
    double all = (double) pairs.stream().mapToLong(TablePair::pages).sum();
    AtomicLong done = new AtomicLong();
    List<TableDiff> diffs = new ArrayList<>();
    for (TablePair pair : pairs) {
      diffs.add(
          new TableComparison(pair, source, target)
              .run(
                  mostKeys,
                  pages ->
                      progress.accept(
                          pair.table().toString(), (double) done.addAndGet(pages) / all)));
    }
    return diffs;
  }

  @Override
  public void close() {
    open.close();
  }
}
