package io.lockstep.sink.synchronous;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.groupingBy;

import io.lockstep.postgres.jdbc.BoundStatement;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.ProgressStore;
import io.lockstep.postgres.state.StreamStateException;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.synchronous.TableRows;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.synchronous.CommitLog;
import io.lockstep.scheduler.synchronous.LogPosition;
import io.lockstep.scheduler.synchronous.Proposal;
import io.lockstep.scheduler.synchronous.Rounds;
import io.lockstep.sink.apply.StatementPipeline;
import io.lockstep.sink.metrics.SinkMetrics;
import io.lockstep.sink.pipeline.PipelineState;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import org.postgresql.util.ServerErrorMessage;

/**
 * Finishes rounds in one transaction: it applies what this node lacks of them, and moves the
 * progress. One thread owns it.
 */
final class RoundApplier {
  private static final String CANCELLED = "57014";
  private static final String EXCLUSION_VIOLATION = "23P01";

  /**
   * Waits until the node's own transactions have ended, and says which committed. The delete has a
   * later snapshot than the wait. No lock is kept, since a backlog has more ids than the lock table
   * has room for.
   */
  private static final String TAKE_COMMITTED =
      """
      BEGIN; SELECT pg_advisory_lock_shared(id), pg_advisory_unlock_shared(id) FROM unnest(?::bigint[]) id;
      DELETE FROM lockstep.commits WHERE id = ANY (?::bigint[]) RETURNING id""";

  private final Connection connection;
  private final int pid;
  private final ProgressStore store;
  private final PipelineState state;
  private final SinkMetrics metrics;
  private final Map<QualifiedName, NodeTable> tables = new HashMap<>();

  private long heartbeatMicros;

  private RoundApplier(
      Connection connection,
      int pid,
      ProgressStore store,
      PipelineState state,
      SinkMetrics metrics) {
    this.connection = connection;
    this.pid = pid;
    this.store = store;
    this.state = state;
    this.metrics = metrics;
  }

  static RoundApplier open(
      Connection connection, ProgressStore store, PipelineState state, SinkMetrics metrics)
      throws SQLException {
    if (!TargetConnections.becomeReplica(connection)) {
      throw new StreamStateException(
          "The role may not set session_replication_role. "
              + TargetConnections.replicaRemedy(connection)
              + ".");
    }
    // What a crash loses is applied from the log again.
    Sql.execute(connection, "SET synchronous_commit = off");
    RoundApplier applier =
        new RoundApplier(connection, Sql.backendPid(connection), store, state, metrics);
    applier.heartbeatMicros =
        Sql.number(
            connection,
            "SELECT (extract(epoch FROM coalesce(source_time, now())) * 1e6)::bigint FROM lockstep.progress WHERE name = ?",
            store.stream());
    return applier;
  }

  int pid() {
    return pid;
  }

  LogPosition position() throws SQLException {
    return Sql.first(
            connection,
            "TABLE lockstep.rounds",
            row ->
                new LogPosition(
                    row.getLong("round"),
                    row.getLong("next_offset"),
                    row.getLong("checksum"),
                    Sql.oids(row, "open_offsets")))
        .orElseThrow();
  }

  void apply(Rounds rounds) throws SQLException, InterruptedException {
    Set<QualifiedName> swapping = new HashSet<>();
    for (int attempt = 1; ; attempt++) {
      try {
        if (attempt > 1) {
          Sql.execute(connection, "ROLLBACK");
        }
        attempt(rounds, swapping);
        return;
      } catch (SQLException e) {
        String code = SqlErrors.state(e);
        ServerErrorMessage server = SqlErrors.server(e);
        if (code.equals(CANCELLED) || code.equals(SqlErrors.DEADLOCK)) {
          Thread.sleep(
              Math.min(attempt, 10)); // The other side of the deadlock takes its lock meanwhile.
        } else if (SqlErrors.isTransient(e)) {
          throw e;
        } else if (!(code.equals(SqlErrors.UNIQUE_VIOLATION) || code.equals(EXCLUSION_VIOLATION))
            || server == null
            || !swapping.add(
                new QualifiedName(
                    String.valueOf(server.getSchema()), String.valueOf(server.getTable())))) {
          throw failure(rounds, e);
        }
      }
    }
  }

  /** An error is final only in a new epoch, which has read its tables' definitions afresh. */
  private SQLException failure(Rounds rounds, SQLException e) {
    if (state.hasCommitted()) {
      return new SQLTransientException(SqlErrors.describe(e), e);
    }
    throw new BrokenStreamException(
        "Cannot apply the commit log after round %s to %s: %s. %s, and restart the task. Or else: %s"
            .formatted(
                rounds.from().round(),
                rounds.committed().stream()
                    .flatMap(proposal -> proposal.tables().stream())
                    .map(TableRows::table)
                    .distinct()
                    .limit(10)
                    .toList(),
                SqlErrors.describe(e),
                SqlErrors.state(e).equals(SqlErrors.CHECK_VIOLATION)
                    ? "The row passed this check on its own node, so the check depends on the time or the session, or only this node has it. Drop it"
                    : "This node differs from its peers, as after a write with the triggers off or DDL on one node. Undo that",
                CommitLog.COPY_AGAIN));
  }

  private void attempt(Rounds rounds, Set<QualifiedName> swapping) throws SQLException {
    long[] ids = NodeSessions.array(rounds.committedIds());
    List<Proposal> lacking =
        rounds.lacking(
            Set.copyOf(Sql.last(connection, TAKE_COMMITTED, row -> row.getLong(1), ids, ids)));
    Map<QualifiedName, List<TableRows>> byTable =
        lacking.stream()
            .flatMap(proposal -> proposal.tables().stream())
            .collect(groupingBy(TableRows::table, LinkedHashMap::new, Collectors.toList()));
    StatementPipeline statements = new StatementPipeline(connection);
    if (!byTable.isEmpty()) {
      NodeTable.refresh(connection, tables, byTable.keySet());
      statements.add(TargetConnections.DATABASE_PATH);
      for (Map.Entry<QualifiedName, List<TableRows>> each : byTable.entrySet()) {
        for (BoundStatement statement :
            new TableStatements(requireNonNull(tables.get(each.getKey())))
                .of(each.getValue(), swapping.contains(each.getKey()))) {
          statements.add(statement);
        }
      }
      statements.add(TargetConnections.OWN_PATH);
    }
    long rows =
        byTable.values().stream()
            .flatMap(List::stream)
            .mapToLong(table -> table.changes().size())
            .sum();
    LogPosition to = rounds.to();
    heartbeatMicros = Math.max(heartbeatMicros, rounds.heartbeatMicros());
    ApplyProgress from = state.committed();
    // The progress row has the log's offset where another stream has an LSN, so holds work by it.
    ApplyProgress next =
        new ApplyProgress(from.generation(), 0, StreamPosition.at(to.nextOffset()), false);
    // It has no predecessor to wait for, so it names a lock that nobody holds.
    statements.add(
        store.takeTurn(
            ThreadLocalRandom.current().nextLong(),
            from,
            next,
            heartbeatMicros,
            lacking.size(),
            rows));
    statements.add(
        "UPDATE lockstep.rounds SET next_offset = ?, round = ?, checksum = ?, open_offsets = ? WHERE next_offset = ?",
        to.nextOffset(),
        to.round(),
        to.checksum(),
        NodeSessions.array(to.openOffsets()),
        rounds.from().nextOffset());
    statements.add("COMMIT");
    statements.send();
    state.advance(next);
    metrics.applied(rows, lacking.size());
    metrics.reached(heartbeatMicros);
    RoundCounter.ROUNDS.add(metrics, rounds.count());
  }
}
