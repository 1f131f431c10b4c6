package io.lockstep.cli.verify;

import static java.util.Objects.requireNonNull;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.Cleanup;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.postgres.snapshot.ParallelSnapshotReader;
import io.lockstep.postgres.state.Progress;
import io.lockstep.postgres.synchronous.NodeIdentity;
import io.lockstep.protocol.QualifiedName;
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
   * The first and the longest lock timeout for the source's snapshot. The sink is held meanwhile.
   */
  private static final Duration LEAST_PAUSE = Duration.ofSeconds(2);

  private static final Duration MOST_PAUSE = Duration.ofSeconds(10);

  private final ReplicatedTables replicated;
  private final Cleanup open;
  private final ParallelSnapshotReader source;
  private final ParallelSnapshotReader target;
  private final @Nullable Hold hold;

  private Verification(
      ReplicatedTables replicated,
      Cleanup open,
      ParallelSnapshotReader source,
      ParallelSnapshotReader target,
      @Nullable Hold hold) {
    this.replicated = replicated;
    this.open = open;
    this.source = source;
    this.target = target;
    this.hold = hold;
  }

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
        return take(from, to, replicated, stream, jobs, pause, writers.timeout());
      } catch (SQLTimeoutException e) {
        writers.await();
      }
    }
  }

  private static Verification take(
      ConnectionInfo from,
      ConnectionInfo to,
      ReplicatedTables replicated,
      @Nullable String stream,
      int jobs,
      Duration pause,
      Duration timeout)
      throws SQLException, InterruptedException {
    Cleanup open = new Cleanup();
    try {
      // Hold the sink first, or it could pass the snapshot's LSN before it is told to stop there.
      Hold hold = stream == null ? null : open.add(new Hold(to.open(), stream, timeout));
      ParallelSnapshotReader source;
      if (hold == null) {
        source = open.add(ParallelSnapshotReader.open(from.sessions(timeout), null, jobs));
      } else if (stream != null && NodeIdentity.exists(to)) {
        hold.acquire();
        source = open.add(NodeSnapshot.take(from, to, stream, jobs, timeout, hold));
      } else {
        hold.acquire();
        try (ExportedSnapshot snapshot = snapshot(from.sessions(), pause)) {
          source = open.add(ParallelSnapshotReader.open(from.sessions(timeout), snapshot, jobs));
          // Stock Debezium sends nothing from an idle source, so write a later transaction.
          Progress.sourceEnd(from);
          hold.moveTo(snapshot.lsn());
          if (hold.missed(snapshot.lsn())) {
            throw new SQLTimeoutException("A reload kept the sink from standing at the snapshot");
          }
        }
      }
      ParallelSnapshotReader target =
          open.add(ParallelSnapshotReader.open(to.sessions(timeout), null, jobs));
      if (hold != null) {
        hold.requireUnbroken();
      }
      return new Verification(replicated, open, source, target, hold);
    } catch (SQLException | InterruptedException | RuntimeException e) {
      open.close();
      throw e;
    }
  }

  private static ExportedSnapshot snapshot(Sessions source, Duration pause)
      throws SQLTimeoutException {
    try {
      return ExportedSnapshot.ofTemporarySlot(source, pause, ExportedSnapshot.Listener.NONE);
    } catch (SQLException e) {
      if (SqlErrors.state(e).equals(SqlErrors.LOCK_TIMEOUT)) {
        throw new SQLTimeoutException(e);
      }
      throw new CommandException(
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
   * Compares the definitions of the tables that {@code wanted} takes. Call it first: the server
   * prints definitions as they are now, and not as of the snapshot.
   */
  public DefinitionReport compareDefinitions(Predicate<QualifiedName> wanted, boolean sinkRuns)
      throws SQLException {
    return DefinitionScope.compare(
        source.connection(), target.connection(), replicated, wanted, sinkRuns);
  }

  /**
   * Compares the tables that {@code wanted} takes. {@code progress} learns which is being read, and
   * the share that is done.
   */
  public List<TableDiff> compare(
      Predicate<QualifiedName> wanted, int mostKeys, ObjDoubleConsumer<String> progress)
      throws SQLException, InterruptedException {
    List<TablePair> pairs =
        TablePair.all(source.connection(), target.connection(), replicated).stream()
            .filter(pair -> wanted.test(pair.table()))
            .toList();
    if (pairs.isEmpty()) {
      throw new CommandException(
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
