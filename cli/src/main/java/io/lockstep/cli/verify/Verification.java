package io.lockstep.cli.verify;

import static java.util.Objects.requireNonNull;

import io.lockstep.cli.stream.Progress;
import io.lockstep.cli.stream.Scope;
import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.Connector;
import io.lockstep.embedded.Database;
import io.lockstep.protocol.Name;
import io.lockstep.sink.database.SqlErrors;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Sessions;
import io.lockstep.source.postgres.Snapshot;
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

  private final Scope scope;
  private final Cleanup open = new Cleanup();
  private final View source;
  private final View target;
  private @Nullable Hold hold;

  /**
   * Takes the snapshots. If a long transaction is in the way, the stream goes on until that has
   * ended.
   *
   * @param stream the stream to hold at the source's snapshot, until {@link #release}; or null if
   *     nothing is writing
   */
  public static Verification take(
      Database from, Database to, Scope scope, @Nullable String stream, int jobs, Writers writers)
      throws SQLException, InterruptedException {
    for (Duration pause = LEAST_PAUSE;
        ;
        pause = Collections.min(List.of(pause.multipliedBy(2), MOST_PAUSE))) {
      try {
        return new Verification(from, to, scope, stream, jobs, pause);
      } catch (SQLTimeoutException e) {
        writers.outlast();
      }
    }
  }

  private Verification(
      Database from, Database to, Scope scope, @Nullable String stream, int jobs, Duration pause)
      throws SQLException, InterruptedException {
    this.scope = scope;
    try {
      if (stream == null) {
        source = open.add(new View(from, null, jobs));
        target = open.add(new View(to, null, jobs));
        return;
      }
      // The sink is stopped first, or it could pass the snapshot before it heard of it.
      Hold held = open.add(new Hold(to, stream));
      hold = held;
      try (Snapshot snapshot = snapshot(Connector.source(stream, from), pause)) {
        source = open.add(new View(from, snapshot.export(), jobs));
        // Stock Debezium sends nothing while the source is idle, and the sink must see something
        // later.
        Progress.sourceEnd(from);
        held.moveTo(snapshot.lsn());
      }
      target = open.add(new View(to, null, jobs));
      held.requireUnbroken();
    } catch (SQLException | InterruptedException | RuntimeException e) {
      close();
      throw e;
    }
  }

  private static Snapshot snapshot(Connector capture, Duration pause) throws SQLTimeoutException {
    SourceConfig config = new SourceConfig(capture.config());
    try {
      return Snapshot.ofTemporarySlot(
          new Sessions(config), config, pause, new Snapshot.Listener() {});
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
  public List<TableVerdict> compare(
      Predicate<Name> wanted, int mostKeys, ObjDoubleConsumer<String> progress)
      throws SQLException, InterruptedException {
    List<Pair> pairs =
        Pair.all(source.connection, target.connection, scope).stream()
            .filter(pair -> wanted.test(pair.table()))
            .toList();
    if (pairs.isEmpty()) {
      throw new IllegalStateException(
          "The source has no replicated table to compare. Check --source, the filters and the tables' names.");
    }
    double all = (double) pairs.stream().mapToLong(Pair::pages).sum();
    AtomicLong done = new AtomicLong();
    List<TableVerdict> verdicts = new ArrayList<>();
    for (Pair pair : pairs) {
      verdicts.add(
          new TableComparison(pair, source, target)
              .run(
                  mostKeys,
                  pages ->
                      progress.accept(
                          pair.table().toString(), (double) done.addAndGet(pages) / all)));
    }
    return verdicts;
  }

  @Override
  public void close() {
    open.close();
  }
}
