package io.lockstep.sink.apply;

import io.lockstep.scheduler.Change;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.database.Sql;
import io.lockstep.sink.database.SqlErrors;
import io.lockstep.sink.statement.Command;
import io.lockstep.sink.statement.Statements;
import io.lockstep.sink.table.Binding;
import io.lockstep.sink.table.Bindings;
import io.lockstep.sink.table.Constraints;
import io.lockstep.sink.table.Refusal;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.ServerErrorMessage;

/** Applies one change at a time, and settles its conflict by {@code conflict.policy}. */
final class Conflicts {
  /** Makes a change; or leaves the target as it was, and returns the error. */
  interface Attempt {
    @Nullable SQLException make(Change change) throws SQLException;
  }

  private final Connection connection;
  private final SinkConfig.ConflictPolicy policy;
  private final Bindings bindings;
  private final ConflictLog log;
  private final Attempt attempt;

  Conflicts(
      Connection connection,
      SinkConfig.ConflictPolicy policy,
      Bindings bindings,
      ConflictLog log,
      Attempt attempt) {
    this.connection = connection;
    this.policy = policy;
    this.bindings = bindings;
    this.log = log;
    this.attempt = attempt;
  }

  void apply(Change change) throws SQLException {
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
            .filter(each -> !each.isKeyOf(change.table().shape()))
            .orElse(null);
    if (constraint != null && (kind == null || policy == SinkConfig.ConflictPolicy.FAIL)) {
      throw Refusal.of(change, error, kind == null ? "" : kind.label() + ": ", constraint);
    }
    if (kind == null) {
      throw Refusal.of(change, error);
    }
    if (policy == SinkConfig.ConflictPolicy.FAIL) {
      throw new Refusal(
          change,
          kind.label()
              + ": "
              + kind.meaning
              + ": "
              + SqlErrors.describe(error)
              + ". Mend the target's rows, or set conflict.policy to"
              + " source-wins or target-wins, and restart the task."
              + Refusal.skipHint(change.unit()));
    }
    if (policy == SinkConfig.ConflictPolicy.TARGET_WINS || kind == ConflictKind.DELETE_MISSING) {
      log.dropped(kind, change);
    } else if (kind == ConflictKind.UPDATE_MISSING) {
      insertInstead(change);
    } else if (kind == ConflictKind.UPDATE_EXISTS || !overwrite(change)) {
      evictAndMake(kind, change);
    }
  }

  private boolean allowsNull(Change change, SQLException error, Set<String> relaxed)
      throws SQLException {
    ServerErrorMessage server = SqlErrors.server(error);
    String column =
        server != null && SqlErrors.state(error).equals(SqlErrors.NOT_NULL_VIOLATION)
            ? server.getColumn()
            : null;
    return column != null && relaxed.add(column) && bindings.allowNull(connection, change, column);
  }

  private void insertInstead(Change update) throws SQLException {
    if (!bindings.of(update.table()).written().stream()
        .allMatch(slot -> update.newRow().has(slot.index()))) {
      throw new Refusal(
          update,
          "update_missing: the target lacks the row to update, and the update does not carry the values that it left unchanged."
              + " Insert the row on the target and restart the task; or set conflict.policy=target-wins and reload the table."
              + Refusal.skipHint(update.unit()));
    }
    log.applied(ConflictKind.UPDATE_MISSING, update, null);
    apply(new Change(update.unit(), Change.Kind.INSERT, update.table(), null, update.after()));
  }

  /**
   * Updates the row that has an insert's key, which keeps the target's own columns. Says whether
   * there is one.
   */
  private boolean overwrite(Change insert) throws SQLException {
    Binding binding = bindings.of(insert.table());
    Binding.Key key = binding.lookup();
    if (key == null || !key.unique() || insert.table().isMultiset()) {
      return false;
    }
    List<String> rivals = rows(Statements.rival(insert, binding, key));
    for (String rival : rivals) {
      log.applied(ConflictKind.INSERT_EXISTS, insert, rival);
      apply(
          new Change(
              insert.unit(), Change.Kind.UPDATE, insert.table(), insert.after(), insert.after()));
    }
    return !rivals.isEmpty();
  }

  private void evictAndMake(ConflictKind kind, Change change) throws SQLException {
    Binding binding = bindings.of(change.table());
    for (Binding.Key key : binding.uniqueKeys()) {
      for (String evicted :
          key.covers(change.newRow())
              ? rows(Statements.evict(change, binding, key))
              : List.<String>of()) {
        log.applied(kind, change, evicted);
      }
    }
    SQLException error = attempt.make(change);
    if (error != null) {
      throw Refusal.of(change, error);
    }
  }

  private List<String> rows(Command command) throws SQLException {
    return Sql.texts(connection, command.sql(), command.parameters().toArray());
  }
}
