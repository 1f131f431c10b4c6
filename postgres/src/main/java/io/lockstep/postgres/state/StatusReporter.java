package io.lockstep.postgres.state;

import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Writes what {@code lockstep.status} shows of a sink: what it waits for, and its problems. One
 * thread owns it.
 */
public final class StatusReporter {
  private final ProgressStore store;
  private @Nullable String reported;

  public StatusReporter(ProgressStore store) {
    this.store = store;
  }

  /** Says what the sink is waiting for; or, given an empty text, that it is not. */
  public void waitingFor(String awaited) throws SQLException {
    if (!awaited.equals(reported)) {
      store.updateIfOwner(
          "UPDATE lockstep.streams t SET waiting_for = nullif(?, '') WHERE true", awaited);
      reported = awaited;
    }
  }

  public void sourceProblems(List<String> problems) throws SQLException {
    store.updateIfOwner(
        "UPDATE lockstep.streams t SET source_problems = ? WHERE true",
        (Object) problems.toArray(String[]::new));
  }

  /**
   * Says why a task has no pipeline, unless a later task has the stream. The stream does not show
   * as stopped while this connection stays open.
   */
  public static void sinkProblem(
      Connection connection,
      String stream,
      TaskIdentity task,
      String problem,
      @Nullable String awaited)
      throws SQLException {
    Sql.run(
        connection,
        "UPDATE lockstep.streams SET sink_problem = ?, waiting_for = ? WHERE name = ? AND (task = ? OR task_started < ?) RETURNING lockstep.enlist(name)",
        problem,
        awaited,
        stream,
        task.task,
        task.started);
  }

  public void clearSinkProblem() throws SQLException {
    store.updateIfOwner(
        "UPDATE lockstep.streams t SET sink_problem = NULL WHERE sink_problem IS NOT NULL");
  }

  public int problemCount() throws SQLException {
    return (int)
        Sql.number(
            store.connection(),
            "SELECT cardinality(problems) FROM lockstep.status WHERE name = ?",
            store.stream());
  }
}
