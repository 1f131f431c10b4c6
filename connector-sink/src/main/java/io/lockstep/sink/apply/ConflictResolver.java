package io.lockstep.sink.apply;

import io.lockstep.postgres.jdbc.BoundStatement;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.schema.Constraints;
import io.lockstep.sink.schema.TableMapping;
import io.lockstep.sink.schema.TableMappings;
import io.lockstep.sink.statement.DmlBuilder;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.ServerErrorMessage;

/** Applies one change at a time, and settles its conflict by {@code conflict.policy}. */
final class ConflictResolver {
  /** Applies a change. On an error, leaves the target as it was and returns the error. */
  interface Attempt {
    @Nullable SQLException make(RowChange change) throws SQLException;
  }

  private final Connection connection;
  private final SinkConfig.ConflictPolicy policy;
  private final TableMappings mappings;
  private final ConflictLog log;
  private final Attempt attempt;

  ConflictResolver(
      Connection connection,
      SinkConfig.ConflictPolicy policy,
      TableMappings mappings,
      ConflictLog log,
      Attempt attempt) {
    this.connection = connection;
    this.policy = policy;
    this.mappings = mappings;
    this.log = log;
    this.attempt = attempt;
  }

  void apply(RowChange change) throws SQLException {
    SQLException error = attempt.make(change);
    Set<String> relaxed = new HashSet<>();
    while (error != null && allowsNull(change, error, relaxed)) {
      error = attempt.make(change);
    }
    if (error == null) {
      return;
    }

    ConflictKind kind = ConflictKind.of(change.kind(), error);
    Constraints.Violated constraint =
        Constraints.violated(connection, error)
            .filter(each -> !each.isKeyOf(change.table().schema()))
            .orElse(null);
    if (constraint != null && (kind == null || policy == SinkConfig.ConflictPolicy.FAIL)) {
      throw CannotApplyException.of(
          change, error, kind == null ? "" : kind.label() + ": ", constraint.drop());
    }
    if (kind == null) {
      throw CannotApplyException.of(change, error);
    }
    if (policy == SinkConfig.ConflictPolicy.FAIL) {
      throw new CannotApplyException(
          change,
          "%s: %s: %s. Mend the target's rows, or set conflict.policy to source-wins or target-wins, and restart the task.%s"
              .formatted(
                  kind.label(),
                  kind.meaning,
                  SqlErrors.describe(error),
                  CannotApplyException.skipHint(change.unit())));
    }
    if (policy == SinkConfig.ConflictPolicy.TARGET_WINS || kind == ConflictKind.DELETE_MISSING) {
      log.dropped(kind, change);
    } else if (kind == ConflictKind.UPDATE_MISSING) {
      insertInstead(change);
    } else if (kind == ConflictKind.UPDATE_EXISTS || !overwrite(change)) {
      evictAndMake(kind, change);
    }
  }

  private boolean allowsNull(RowChange change, SQLException error, Set<String> relaxed)
      throws SQLException {
    ServerErrorMessage server = SqlErrors.server(error);
    String column =
        server != null && SqlErrors.state(error).equals(SqlErrors.NOT_NULL_VIOLATION)
            ? server.getColumn()
            : null;
    return column != null && relaxed.add(column) && mappings.allowNull(connection, change, column);
  }

  private void insertInstead(RowChange update) throws SQLException {
    if (!mappings.of(update.table()).written().stream()
        .allMatch(mapped -> update.newRow().has(mapped.index()))) {
      throw new CannotApplyException(
          update,
          "update_missing: the target lacks the row to update, and the update does not carry the values that it left unchanged."
              + " Insert the row on the target and restart the task; or set conflict.policy=target-wins and reload the table."
              + CannotApplyException.skipHint(update.unit()));
    }
    log.applied(ConflictKind.UPDATE_MISSING, update, null);
    apply(update.with(null, update.after()));
  }

  /**
   * Updates the row that has an insert's key, which keeps the target's own columns. Says whether
   * there is one.
   */
  private boolean overwrite(RowChange insert) throws SQLException {
    TableMapping mapping = mappings.of(insert.table());
    TableMapping.Key key = mapping.lookup();
    if (key == null || !key.unique() || insert.table().isMultiset()) {
      return false;
    }
    List<String> rivals = rows(DmlBuilder.rival(insert, mapping, key));
    for (String rival : rivals) {
      log.applied(ConflictKind.INSERT_EXISTS, insert, rival);
      apply(insert.with(insert.after(), insert.after()));
    }
    return !rivals.isEmpty();
  }

  private void evictAndMake(ConflictKind kind, RowChange change) throws SQLException {
    TableMapping mapping = mappings.of(change.table());
    for (TableMapping.Key key : mapping.uniqueKeys()) {
      for (String evicted :
          key.covers(change.newRow())
              ? rows(DmlBuilder.evict(change, mapping, key))
              : List.<String>of()) {
        log.applied(kind, change, evicted);
      }
    }
    SQLException error = attempt.make(change);
    if (error != null) {
      throw CannotApplyException.of(change, error);
    }
  }

  private List<String> rows(BoundStatement statement) throws SQLException {
    return statement.query(connection, row -> row.getString(1));
  }
}
