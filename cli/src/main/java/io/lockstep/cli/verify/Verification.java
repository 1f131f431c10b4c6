package io.lockstep.cli.verify;

import static java.util.Objects.requireNonNull;

import io.lockstep.cli.stream.Progress;
import io.lockstep.cli.stream.Scope;
import io.lockstep.embedded.Connector;
import io.lockstep.embedded.Database;
import io.lockstep.protocol.Name;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.Snapshot;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.ObjDoubleConsumer;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/** A snapshot of the source, and one of the target that should equal it. */
public final class Verification implements AutoCloseable {
  /**
   * For how long a transaction on the source may keep the snapshot waiting, and with it the sink.
   */
  private static final Duration PATIENCE = Duration.ofSeconds(10);

  private final Scope scope;
  private final Deque<AutoCloseable> open = new ArrayDeque<>();
  private final View source;
  private final View target;
  private @Nullable Hold hold;

  /**
   * Takes the snapshots.
   *
   * @param stream the stream to hold at the source's snapshot, until {@link #release}; or null if
   *     nothing is writing
   */
  public Verification(Database from, Database to, Scope scope, @Nullable String stream, int jobs)
      throws SQLException, InterruptedException {
    this.scope = scope;
    try {
      if (stream == null) {
        source = keep(new View(from, null, jobs));
        target = keep(new View(to, null, jobs));
        return;
      }
      // The sink is stopped first, or it could pass the snapshot before it heard of it.
      Hold held = keep(new Hold(to, stream));
      hold = held;
      SourceConfig config = new SourceConfig(Connector.source(stream, from).config());
      try (Snapshot snapshot = snapshot(config)) {
        source = keep(new View(from, snapshot.export(), jobs));
        // Stock Debezium sends nothing while the source is idle, and the sink must see something
        // later.
        Progress.sourceEnd(from);
        held.moveTo(snapshot.lsn());
      }
      target = keep(new View(to, null, jobs));
      held.requireUnbroken();
    } catch (SQLException | InterruptedException | RuntimeException e) {
      close();
      throw e;
    }
  }

  private static Snapshot snapshot(SourceConfig config) {
    try {
      return Snapshot.ofTemporarySlot(
          new io.lockstep.source.postgres.Sessions(config), config, PATIENCE);
    } catch (SQLException e) {
      throw new IllegalStateException(
          "Cannot take a snapshot of the source at a known position: "
              + e.getMessage()
              + "\nThat needs a role with REPLICATION, a free replication slot, and no writing transaction that stays open for "
              + PATIENCE.toSeconds()
              + " s.",
          e);
    }
  }

  private <T extends AutoCloseable> T keep(T resource) {
    open.push(resource);
    return resource;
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
    while (!open.isEmpty()) {
      try {
        open.pop().close();
      } catch (Exception e) {
        System.err.println("lockstep: while cleaning up: " + e.getMessage());
      }
    }
  }
}
