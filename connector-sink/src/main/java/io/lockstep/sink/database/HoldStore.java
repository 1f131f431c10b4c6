package io.lockstep.sink.database;

import io.lockstep.protocol.Lsn;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * What operators ask of a stream through the target, and what the sink tells them. It uses the
 * control connection.
 */
public final class HoldStore {
  /**
   * A verifier's request to stand still.
   *
   * @param lsn where, or 0 for wherever the stream is now
   */
  public record Hold(String holder, long lsn, String state) {}

  private static final String MINE =
      " AND EXISTS (SELECT FROM lockstep.progress p WHERE p.name = t.name AND epoch = ?)";

  private final Connection connection;
  private final ProgressStore store;

  /** Nothing is written until there is something to say, or to take back. */
  private @Nullable String reported;

  public HoldStore(Connection control, ProgressStore store) {
    this.connection = control;
    this.store = store;
  }

  /** The hold in force. One that has lapsed is deleted, so that its verifier can tell. */
  public Optional<Hold> hold() throws SQLException {
    return Sql.query(
            connection,
            """
        WITH lapsed AS (DELETE FROM lockstep.holds WHERE name = ? AND expires < clock_timestamp() RETURNING name)
        SELECT holder, coalesce(lsn, '0/0'), state FROM lockstep.holds WHERE name = ? AND NOT EXISTS (TABLE lapsed)
        """,
            row -> new Hold(row.getString(1), Lsn.parse(row.getString(2)), row.getString(3)),
            store.stream(),
            store.stream())
        .stream()
        .findFirst();
  }

  public void answer(Hold hold, String state) throws SQLException {
    if (!state.equals(hold.state())) {
      Sql.run(
          connection,
          "UPDATE lockstep.holds t SET state = ? WHERE name = ? AND holder = ?" + MINE,
          state,
          store.stream(),
          hold.holder(),
          store.epoch());
    }
  }

  /** Says what the sink is waiting for; or, given an empty text, that it is not. */
  public void report(String awaited) throws SQLException {
    if (!awaited.equals(reported)) {
      Sql.run(
          connection,
          "UPDATE lockstep.streams t SET waiting_for = nullif(?, '') WHERE name = ?" + MINE,
          awaited,
          store.stream(),
          store.epoch());
      reported = awaited;
    }
  }

  public void reportSourceProblems(List<String> problems) throws SQLException {
    Sql.run(
        connection,
        "UPDATE lockstep.streams t SET source_problems = ? WHERE name = ?" + MINE,
        problems.toArray(String[]::new),
        store.stream(),
        store.epoch());
  }

  /** Takes back what a failed pipeline said. */
  public void clearSinkProblem() throws SQLException {
    Sql.run(
        connection,
        "UPDATE lockstep.streams t SET sink_problem = NULL WHERE name = ? AND sink_problem IS NOT NULL"
            + MINE,
        store.stream(),
        store.epoch());
  }

  /** How many problems {@code lockstep.status} shows. */
  public int problemCount() throws SQLException {
    return Sql.query(
            connection,
            "SELECT cardinality(problems) FROM lockstep.status WHERE name = ?",
            row -> row.getInt(1),
            store.stream())
        .get(0);
  }
}
