package io.lockstep.sink.multimaster;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Row;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.scheduler.batch.StatementGroup;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.scheduler.multimaster.AdditiveColumns;
import io.lockstep.scheduler.multimaster.RemoteWrite;
import io.lockstep.scheduler.multimaster.RowVersion;
import io.lockstep.sink.apply.ChangeApplier;
import io.lockstep.sink.apply.ConflictKind;
import io.lockstep.sink.apply.ConflictLog;
import io.lockstep.sink.apply.StatementPipeline;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.schema.TableMapping;
import io.lockstep.sink.schema.TableMappings;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** Applies a peer's rows where they are the latest. One thread owns it. */
public final class LatestWinsApplier implements ChangeApplier {

  /** A peer's write that met a row, or the lack of one, which the peer had not seen. */
  private record Conflict(RowChange change, @Nullable Row row, boolean won) {
    ConflictKind kind() {
      return switch (change.kind()) {
        case INSERT -> row == null ? ConflictKind.INSERT_DELETED : ConflictKind.INSERT_EXISTS;
        case UPDATE ->
            row == null ? ConflictKind.UPDATE_MISSING : ConflictKind.UPDATE_ORIGIN_DIFFERS;
        case DELETE -> ConflictKind.DELETE_ORIGIN_DIFFERS;
      };
    }
  }

  private final StatementPipeline pipeline;
  private final ConflictLog log;
  private final NodeSchemaPolicy policy;
  private final SinkConfig config;
  private final TableMappings mappings;
  private final PeerState peer;
  private final Map<KeyedTable, AdditiveColumns> additive = new HashMap<>();
  private final Map<TableMapping, RowVersionStore> versions = new HashMap<>();

  public LatestWinsApplier(
      StatementPipeline pipeline,
      SinkConfig config,
      TableMappings mappings,
      PeerState peer,
      NodeSchemaPolicy policy,
      ConflictLog log) {
    this.policy = policy;
    this.log = log;
    this.pipeline = pipeline;
    this.config = config;
    this.mappings = mappings;
    this.peer = peer;
  }

  @Override
  public void applyBarriers(List<TableChange> barriers) throws SQLException {
    if (peer.node().isEmpty()) {
      throw new CannotApplyException(
          barriers.get(0),
          "conflict.policy=latest-wins needs versions. Give the source connector a node.name, and restart the task.");
    }
    if (barriers.get(0).kind() == TableChange.Kind.TRUNCATE) {
      throw ConvergenceValidator.refusal(
          barriers.get(0),
          "it was truncated. Stop its writers, empty it on every node, skip this transaction");
    }
    mappings.apply(pipeline.connection(), barriers);
    barriers.stream()
        .filter(barrier -> barrier.kind() != TableChange.Kind.DETACH)
        .forEach(this::additiveOf);
    for (AddedColumn added : policy.takeAddedColumns()) {
      backfill(added);
    }
  }

  /**
   * Backfills a column that the peer has just added and this node already has. Rows that the peer
   * wrote last still hold this node's value there. They get the peer's default, so that both nodes
   * agree.
   */
  private void backfill(AddedColumn added) throws SQLException {
    Change cause = added.cause();
    if (additiveOf(cause).has(cause.table().schema().columns().indexOf(added.column()))) {
      return;
    }
    VersionStatements statements = versionsOf(cause).statements();
    try {
      LockRetry.untilLocked(
          pipeline,
          List.of(added.rows()),
          () -> {
            boolean any =
                log.overwritten(cause, added.column(), statements.lockUnfilled(added, peer.node()));
            if (any) {
              pipeline.add(statements.fill(added, peer.node()));
            }
            return any;
          });
    } catch (SQLException e) {
      if (SqlErrors.isTransient(e)) {
        throw e;
      }
      throw CannotApplyException.of(cause, e);
    }
  }

  private AdditiveColumns additiveOf(Change change) {
    return additive.computeIfAbsent(
        change.table(), table -> ConvergenceValidator.check(change, mappings.of(table), config));
  }

  @Override
  public void applyRows(List<RowChange> changes) throws SQLException {
    for (RowChange change : changes) {
      if (change.version().isEmpty() && change.unit().kind() == CommitUnit.Kind.TRANSACTION) {
        throw ConvergenceValidator.refusal(
            change,
            "a row was written with no version, so the source's trigger was missing or disabled. Skip this transaction, write its rows again there");
      }
    }
    List<Conflict> conflicts = new ArrayList<>();
    narrow(RemoteWrite.splitKeyChanges(changes), conflicts);
    for (List<Conflict> alike :
        conflicts.stream()
            .collect(Collectors.groupingBy(each -> Map.entry(each.kind(), each.won())))
            .values()) {
      log.settled(
          alike.get(0).kind(),
          alike.get(0).won(),
          alike.stream().map(Conflict::change).toList(),
          alike.stream().map(Conflict::row).toList());
    }
  }

  /** Applies a range, and halves it on failure, since a unique value may move between its rows. */
  private void narrow(List<RowChange> changes, List<Conflict> conflicts) throws SQLException {
    try {
      conflicts.addAll(settleUntilLocked(changes));
    } catch (SQLException | NumberFormatException | RowVersionStore.AmbiguousKeyException e) {
      if (e instanceof SQLException error && SqlErrors.isTransient(error)) {
        throw error;
      }
      Sql.execute(pipeline.connection(), "ROLLBACK TO attempt; RELEASE attempt");
      if (changes.size() == 1) {
        throw e instanceof SQLException error
            ? refusal(changes.get(0), error)
            : ConvergenceValidator.refusal(
                changes.get(0),
                "an additive column is NULL, NaN or infinite. Make it a number and NOT NULL on every node, skip this transaction if it has that value");
      }
      narrow(changes.subList(0, changes.size() / 2), conflicts);
      narrow(changes.subList(changes.size() / 2, changes.size()), conflicts);
    }
  }

  private List<Conflict> settleUntilLocked(List<RowChange> changes) throws SQLException {
    Map<KeyedTable, List<RowChange>> byTable = new LinkedHashMap<>();
    changes.forEach(
        change -> byTable.computeIfAbsent(change.table(), unused -> new ArrayList<>()).add(change));
    return LockRetry.untilLocked(
        pipeline,
        byTable.keySet().stream().map(table -> mappings.of(table).target().rows()).toList(),
        () -> {
          List<Conflict> conflicts = new ArrayList<>();
          for (List<RowChange> ofTable : byTable.values()) {
            settle(ofTable, conflicts);
          }
          return conflicts;
        });
  }

  private RowVersionStore versionsOf(Change change) throws SQLException {
    TableMapping mapping = mappings.of(change.table());
    RowVersionStore table = versions.get(mapping);
    if (table == null) {
      table = RowVersionStore.open(pipeline.connection(), mapping, change, peer.node());
      versions.put(mapping, table);
    }
    return table;
  }

  private void settle(List<RowChange> changes, List<Conflict> conflicts) throws SQLException {
    TableMapping mapping = mappings.of(changes.get(0).table());
    List<RemoteWrite> remoteWrites =
        RemoteWrite.of(changes, peer.node(), additiveOf(changes.get(0)));
    RowVersionStore table = versionsOf(changes.get(0));
    List<RowVersionStore.Held> held = table.lock(remoteWrites);
    List<RowChange> writes = new ArrayList<>();
    List<RowChange> keys = new ArrayList<>();
    List<RowVersion> stored = new ArrayList<>();
    for (int i = 0; i < remoteWrites.size(); i++) {
      RowChange last = remoteWrites.get(i).last();
      RemoteWrite.Outcome outcome =
          remoteWrites.get(i).settle(held.get(i).row(), held.get(i).version());
      Optional.ofNullable(outcome.write()).ifPresent(writes::add);
      if (!outcome.version().equals(held.get(i).version())) {
        keys.add(last);
        stored.add(outcome.version());
      }
      if (outcome.conflict()
          && last.version().isEmpty()
          && config.existingRows() != SinkConfig.ExistingRows.MERGE) {
        throw ConvergenceValidator.refusal(
            last,
            "the row %s was loaded with no version, and differs on this node. Stop the table's writers, make the nodes equal, set load.existing.rows=merge"
                .formatted(key(last)));
      }
      if (outcome.conflict()) {
        conflicts.add(new Conflict(last, held.get(i).row(), outcome.won()));
      }
    }
    for (StatementGroup statementGroup : StatementGroup.of(writes)) {
      pipeline.add(statementGroup, mapping);
    }
    if (!keys.isEmpty()) {
      pipeline.add(table.statements().store(keys, stored));
    }
    pipeline.send();
  }

  private CannotApplyException refusal(RowChange change, SQLException error) throws SQLException {
    if (!SqlErrors.state(error).equals(SqlErrors.UNIQUE_VIOLATION)) {
      return CannotApplyException.of(change, error);
    }
    TableMapping mapping = mappings.of(change.table());
    Set<String> rivals = new TreeSet<>();
    for (TableMapping.Key key : mapping.uniqueKeys()) {
      if (!key.equals(mapping.lookup()) && key.covers(change.newRow())) {
        rivals.addAll(
            VersionStatements.rivalKey(change, mapping, key)
                .query(pipeline.connection(), row -> row.getString(1)));
      }
    }
    rivals.remove(key(change));
    return ConvergenceValidator.refusal(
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

  private String key(RowChange change) {
    return requireNonNull(mappings.of(change.table()).lookup()).columns().stream()
        .map(mapped -> change.newRow().get(mapped.index()))
        .collect(joining(", ", "(", ")"));
  }
}
