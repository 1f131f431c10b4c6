package io.lockstep.cli.cutover;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/**
 * Makes a database's transactions read-only by default. Sessions take that default when they start,
 * so those that are connected are ended.
 */
public record ReadOnlyDatabase(Connection connection) {
  /** Other roles' backend types are hidden, so WAL senders are known by their slots. */
  private static final String SESSIONS =
      """
      FROM pg_stat_activity a JOIN pg_roles r ON r.oid = usesysid WHERE datname = current_database() AND pid <> pg_backend_pid()
        AND application_name NOT LIKE 'lockstep %' AND NOT EXISTS (SELECT FROM pg_replication_slots WHERE active_pid = a.pid)""";

  private static final int END_MILLIS = 10_000;

  /** Why this role cannot do it, with the remedy. */
  public List<String> obstacles() throws SQLException {
    return Sql.texts(
        connection,
        """
        SELECT format('Only the owner can make the source read-only. Run there: GRANT %s TO %I;', datdba::regrole, current_user)
        FROM pg_database WHERE datname = current_database() AND NOT pg_has_role(datdba, 'USAGE')
        UNION SELECT CASE WHEN rolsuper THEN format('The source''s role cannot end the session of the superuser %I, backend %s. Close it.', rolname, pid)
          ELSE format('The source''s role cannot end other roles'' sessions. Run there: GRANT pg_signal_backend TO %I;', current_user) END"""
            + " "
            + SESSIONS
            + " AND NOT current_setting('is_superuser')::bool AND (rolsuper OR NOT pg_has_role(r.oid, 'USAGE') AND NOT pg_has_role('pg_signal_backend', 'USAGE'))");
  }

  public boolean isOwned() throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT pg_has_role(datdba, 'USAGE') FROM pg_database WHERE datname = current_database()");
  }

  public boolean isSet() throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT 'default_transaction_read_only=on' = ANY (setconfig) FROM pg_db_role_setting JOIN pg_database d ON d.oid = setdatabase AND datname = current_database() WHERE setrole = 0");
  }

  private String alter() throws SQLException {
    return "ALTER DATABASE "
        + QualifiedName.quote(Sql.text(connection, "SELECT current_database()"));
  }

  public void set() throws SQLException {
    Sql.execute(connection, alter() + " SET default_transaction_read_only = on");
    endSessions();
  }

  /** The statements that make it writable again, from a session that is read-only itself. */
  public String undoSql() throws SQLException {
    return "BEGIN READ WRITE; " + alter() + " RESET default_transaction_read_only; COMMIT;";
  }

  /** Also ends those of the sessions that have started read-only which this role may end. */
  public void undo() throws SQLException {
    Sql.execute(connection, undoSql());
    if (obstacles().isEmpty()) {
      endSessions();
    }
  }

  /** Signals them all, and then waits for each. */
  private void endSessions() throws SQLException {
    int[] pids =
        Sql.query(
                connection,
                "SELECT pid, pg_terminate_backend(pid) FROM (SELECT pid "
                    + SESSIONS
                    + " OFFSET 0) s",
                row -> row.getInt(1))
            .stream()
            .mapToInt(pid -> pid)
            .toArray();
    Sql.run(
        connection,
        "SELECT pg_terminate_backend(pid, ?) FROM (SELECT pid FROM pg_stat_activity WHERE pid = ANY (?) OFFSET 0) s",
        END_MILLIS,
        pids);
  }
}
