package io.lockstep.sink.mesh;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.Unit;
import io.lockstep.scheduler.Change;
import io.lockstep.scheduler.Row;
import io.lockstep.scheduler.Step;
import io.lockstep.scheduler.Table;
import io.lockstep.scheduler.merge.Amounts;
import io.lockstep.scheduler.merge.Claim;
import io.lockstep.scheduler.merge.Version;
import io.lockstep.sink.apply.Flight;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.database.Sql;
import io.lockstep.sink.database.SqlErrors;
import io.lockstep.sink.statement.Command;
import io.lockstep.sink.statement.VersionStatements;
import io.lockstep.sink.table.Binding;
import io.lockstep.sink.table.Bindings;
import io.lockstep.sink.table.Refusal;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import org.jspecify.annotations.Nullable;

/**
 * Applies a peer's rows where they are the latest. One thread owns it.
 *
 * <p>Applications write the same rows, so it waits only briefly for a lock, and then lets go of all
 * that it has. That makes it, and not an application, the one to give way in a deadlock.
 */
public final class LatestWins {
  private static final int ATTEMPTS = 14;

  /**
   * The first attempt's wait for a lock. It grows, but stays under a quarter of deadlock_timeout.
   */
  private static final int PATIENCE_MILLIS = 50;

  /** Every so many attempts it waits for a table's writers to end, which hot rows cannot starve. */
  private static final int TABLE_LOCK_EVERY = 5;

  private static final String PATIENCE =
      "SELECT set_config('lock_timeout', greatest(1, least(?, extract(epoch FROM current_setting('deadlock_timeout')::interval) * 250))::int::text, true)";

  /** A claim that met a row which its node had not seen. */
  public record Conflict(Change change, @Nullable Row row, boolean won) {}

  private final Flight flight;
  private final SinkConfig config;
  private final Bindings bindings;
  private final Peer peer;
  private final Map<Table, Amounts> amounts = new HashMap<>();
  private final Map<Binding, Versions> versions = new HashMap<>();

  public LatestWins(Flight flight, SinkConfig config, Bindings bindings, Peer peer) {
    this.flight = flight;
    this.config = config;
    this.bindings = bindings;
    this.peer = peer;
  }

  /** Applies barriers, unless they or their tables cannot converge. */
  public void applyBarriers(List<Change> barriers) throws SQLException {
    if (peer.node().isEmpty()) {
      throw new Refusal(
          barriers.get(0),
          "conflict.policy=latest-wins needs versions. Give the source connector a node.name, and restart the task.");
    }
    if (barriers.get(0).kind() == Change.Kind.TRUNCATE) {
      throw Convergence.refusal(
          barriers.get(0),
          "it was truncated. Stop its writers, empty it on every node, skip this transaction");
    }
    bindings.apply(flight.connection(), barriers);
    barriers.stream()
        .filter(barrier -> barrier.kind() != Change.Kind.DETACH)
        .forEach(this::amountsOf);
  }

  private Amounts amountsOf(Change change) {
    return amounts.computeIfAbsent(
        change.table(), table -> Convergence.check(change, bindings.of(table), config));
  }

  public List<Conflict> apply(List<Change> changes) throws SQLException {
    for (Change change : changes) {
      if (change.version().isEmpty() && change.unit().kind() == Unit.Kind.TRANSACTION) {
        throw Convergence.refusal(
            change,
            "a row was written with no version, so the source's trigger was missing or disabled. Skip this transaction, write its rows again there");
      }
    }
    List<Conflict> conflicts = new ArrayList<>();
    narrow(Claim.halves(changes), conflicts);
    return conflicts;
  }

  /** Rows may hand a unique value on, so a stretch that fails is halved. */
  private void narrow(List<Change> changes, List<Conflict> conflicts) throws SQLException {
    try {
      conflicts.addAll(settleUntilLocked(changes));
    } catch (SQLException | NumberFormatException e) {
      if (e instanceof SQLException error && SqlErrors.mayPass(error)) {
        throw error;
      }
      Sql.execute(flight.connection(), "ROLLBACK TO attempt; RELEASE attempt");
      if (changes.size() == 1) {
        throw e instanceof SQLException error
            ? refusal(changes.get(0), error)
            : Convergence.refusal(
                changes.get(0),
                "an additive column is NULL, NaN or infinite. Make it a number and NOT NULL on every node, skip this transaction if it has that value");
      }
      narrow(changes.subList(0, changes.size() / 2), conflicts);
      narrow(changes.subList(changes.size() / 2, changes.size()), conflicts);
    }
  }

  private List<Conflict> settleUntilLocked(List<Change> changes) throws SQLException {
    Map<Table, List<Change>> byTable = new LinkedHashMap<>();
    changes.forEach(
        change -> byTable.computeIfAbsent(change.table(), unused -> new ArrayList<>()).add(change));
    flight.add("SAVEPOINT attempt");
    for (int attempt = 1; ; attempt++) {
      try {
        flight.add(PATIENCE, PATIENCE_MILLIS * attempt);
        if (attempt % TABLE_LOCK_EVERY == 0) {
          flight.add(
              byTable.keySet().stream()
                  .map(table -> bindings.of(table).target().rows())
                  .collect(joining(", ", "LOCK ", " IN EXCLUSIVE MODE")));
        }
        flight.send();
        List<Conflict> conflicts = new ArrayList<>();
        for (List<Change> ofTable : byTable.values()) {
          settle(ofTable, conflicts);
        }
        flight.add("SET LOCAL lock_timeout = 0; RELEASE attempt");
        flight.send();
        return conflicts;
      } catch (SQLException e) {
        if (attempt == ATTEMPTS
            || !Set.of(SqlErrors.LOCK_TIMEOUT, SqlErrors.DEADLOCK).contains(SqlErrors.state(e))) {
          throw e;
        }
        flight.add("ROLLBACK TO attempt");
      }
    }
  }

  private void settle(List<Change> changes, List<Conflict> conflicts) throws SQLException {
    Binding binding = bindings.of(changes.get(0).table());
    List<Claim> claims = Claim.of(changes, peer.node(), amountsOf(changes.get(0)));
    Versions table = versions.get(binding);
    if (table == null) {
      table = new Versions(flight.connection(), binding, changes.get(0), peer.node());
      versions.put(binding, table);
    }
    List<Versions.Held> held = table.lock(claims);
    List<Change> writes = new ArrayList<>();
    List<Change> keys = new ArrayList<>();
    List<Version> stored = new ArrayList<>();
    for (int i = 0; i < claims.size(); i++) {
      Change last = claims.get(i).last();
      Claim.Outcome outcome = claims.get(i).settle(held.get(i).row(), held.get(i).version());
      Optional.ofNullable(outcome.write()).ifPresent(writes::add);
      if (!outcome.version().equals(held.get(i).version())) {
        keys.add(last);
        stored.add(outcome.version());
      }
      if (outcome.conflict()
          && last.version().isEmpty()
          && config.existingRows() != SinkConfig.ExistingRows.MERGE) {
        throw Convergence.refusal(
            last,
            "the row "
                + key(last)
                + " was loaded with no version, and differs on this node. Stop the table's writers, make the nodes equal, set load.existing.rows=merge");
      }
      if (outcome.conflict()) {
        conflicts.add(new Conflict(last, held.get(i).row(), outcome.won()));
      }
    }
    for (Step step : Step.of(writes)) {
      flight.add(step, binding);
    }
    if (!keys.isEmpty()) {
      flight.add(table.store(keys, stored));
    }
    flight.send();
  }

  private Refusal refusal(Change change, SQLException error) throws SQLException {
    if (!SqlErrors.state(error).equals(SqlErrors.UNIQUE_VIOLATION)) {
      return Refusal.of(change, error);
    }
    Binding binding = bindings.of(change.table());
    Set<String> rivals = new TreeSet<>();
    for (Binding.Key key : binding.uniqueKeys()) {
      if (!key.equals(binding.lookup()) && key.covers(change.newRow())) {
        Command read = VersionStatements.rivalKey(change, binding, key);
        rivals.addAll(Sql.texts(flight.connection(), read.sql(), read.parameters().toArray()));
      }
    }
    rivals.remove(key(change));
    return Convergence.refusal(
        change,
        "the row "
            + key(change)
            + " of node "
            + peer.node()
            + " has the same unique value as "
            + (rivals.isEmpty() ? "another row" : "the row " + String.join(" and ", rivals))
            + " of this node: "
            + SqlErrors.describe(error)
            + ". Change or delete this node's row");
  }

  private String key(Change change) {
    return requireNonNull(bindings.of(change.table()).lookup()).slots().stream()
        .map(slot -> change.newRow().get(slot.index()))
        .collect(joining(", ", "(", ")"));
  }
}
