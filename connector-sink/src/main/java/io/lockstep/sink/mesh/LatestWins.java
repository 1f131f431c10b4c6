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
import io.lockstep.sink.table.Addition;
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

/** Applies a peer's rows where they are the latest. One thread owns it. */
public final class LatestWins {
  /** A claim that met a row which its node had not seen. */
  public record Conflict(Change change, @Nullable Row row, boolean won) {}

  /** Where the rows that lose are kept. */
  public interface Log {
    void settled(List<Conflict> conflicts) throws SQLException;

    /**
     * Keeps the rows that a query reads as JSON, which an addition overwrites. Says whether there
     * are any.
     */
    boolean overwritten(Addition added, Command rows) throws SQLException;
  }

  private final Flight flight;
  private final Log log;
  private final SinkConfig config;
  private final Bindings bindings;
  private final Peer peer;
  private final Map<Table, Amounts> amounts = new HashMap<>();
  private final Map<Binding, Versions> versions = new HashMap<>();

  public LatestWins(Flight flight, SinkConfig config, Bindings bindings, Peer peer, Log log) {
    this.log = log;
    this.flight = flight;
    this.config = config;
    this.bindings = bindings;
    this.peer = peer;
  }

  /** Applies a group of rows, or one of barriers, unless they or their tables cannot converge. */
  public void apply(List<Change> group) throws SQLException {
    if (group.get(0).kind().isRow()) {
      applyRows(group);
    } else {
      applyBarriers(group);
    }
  }

  private void applyBarriers(List<Change> barriers) throws SQLException {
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
    List<Addition> additions = bindings.apply(flight.connection(), barriers);
    barriers.stream()
        .filter(barrier -> barrier.kind() != Change.Kind.DETACH)
        .forEach(this::amountsOf);
    for (Addition added : additions) {
      fill(added);
    }
  }

  /**
   * The peer's writes so far lacked the column, so those that won here left this node's value in
   * it. They won the whole row, as they did on the peer.
   */
  private void fill(Addition added) throws SQLException {
    Change cause = added.cause();
    if (amountsOf(cause).has(cause.table().shape().columns().indexOf(added.column()))) {
      return;
    }
    VersionStatements statements = versionsOf(cause).statements();
    try {
      Courtesy.untilLocked(
          flight,
          List.of(added.rows()),
          () -> {
            boolean any = log.overwritten(added, statements.lockUnfilled(added, peer.node()));
            if (any) {
              flight.add(statements.fill(added, peer.node()));
            }
            return any;
          });
    } catch (SQLException e) {
      if (SqlErrors.mayPass(e)) {
        throw e;
      }
      throw Refusal.of(cause, e);
    }
  }

  private Amounts amountsOf(Change change) {
    return amounts.computeIfAbsent(
        change.table(), table -> Convergence.check(change, bindings.of(table), config));
  }

  private void applyRows(List<Change> changes) throws SQLException {
    for (Change change : changes) {
      if (change.version().isEmpty() && change.unit().kind() == Unit.Kind.TRANSACTION) {
        throw Convergence.refusal(
            change,
            "a row was written with no version, so the source's trigger was missing or disabled. Skip this transaction, write its rows again there");
      }
    }
    List<Conflict> conflicts = new ArrayList<>();
    narrow(Claim.halves(changes), conflicts);
    log.settled(conflicts);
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
    return Courtesy.untilLocked(
        flight,
        byTable.keySet().stream().map(table -> bindings.of(table).target().rows()).toList(),
        () -> {
          List<Conflict> conflicts = new ArrayList<>();
          for (List<Change> ofTable : byTable.values()) {
            settle(ofTable, conflicts);
          }
          return conflicts;
        });
  }

  private Versions versionsOf(Change change) throws SQLException {
    Binding binding = bindings.of(change.table());
    Versions table = versions.get(binding);
    if (table == null) {
      table = new Versions(flight.connection(), binding, change, peer.node());
      versions.put(binding, table);
    }
    return table;
  }

  private void settle(List<Change> changes, List<Conflict> conflicts) throws SQLException {
    Binding binding = bindings.of(changes.get(0).table());
    List<Claim> claims = Claim.of(changes, peer.node(), amountsOf(changes.get(0)));
    Versions table = versionsOf(changes.get(0));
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
      flight.add(table.statements().store(keys, stored));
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
