package io.lockstep.cli.cutover;

import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;

/** Refreshes the target's materialized views that the source has populated. */
record MaterializedViews(Move move) implements Remainder {
  /**
   * Each view's depth is the longest chain of views under it, so that those are refreshed first.
   */
  private static final String POPULATED =
      """
      WITH RECURSIVE under(top, oid, depth) AS (
        SELECT oid, oid, 0 FROM pg_class WHERE relkind = 'm' AND relispopulated
        UNION SELECT top, refobjid, depth + 1 FROM under JOIN pg_rewrite r ON ev_class = under.oid AND ev_type = '1'
          JOIN pg_depend ON (classid, objid, refclassid) = ('pg_rewrite'::regclass, r.oid, 'pg_class'::regclass) AND refobjid <> under.oid WHERE depth < 100)
      SELECT top::regclass FROM under GROUP BY top ORDER BY max(depth), top""";

  /** PgJDBC replaces the time zone with the JVM's. The server's own is nearly always its log's. */
  private static final String AS_AN_APPLICATION =
      """
      SET default_transaction_read_only = off; SET lock_timeout = '30s'; SET statement_timeout = 0;
      SELECT pg_catalog.set_config('TimeZone', coalesce((
        SELECT pg_catalog.substr(setting, 10) FROM pg_catalog.pg_db_role_setting JOIN pg_catalog.pg_database d ON d.oid = setdatabase, pg_catalog.unnest(setconfig) setting
        WHERE datname = pg_catalog.current_database() AND setrole = 0 AND setting ILIKE 'TimeZone=%'), pg_catalog.current_setting('log_timezone')), false);
      COMMIT""";

  private List<String> onTarget(String condition) throws SQLException {
    return Sql.texts(
        move.target(),
        "SELECT name FROM unnest(?::text[]) WITH ORDINALITY wanted(name, place) JOIN pg_class ON oid = to_regclass(name) AND relkind = 'm' WHERE "
            + condition
            + " ORDER BY place",
        (Object) Sql.texts(move.source(), POPULATED).toArray(String[]::new));
  }

  @Override
  public Optional<String> forecast() throws SQLException {
    List<String> views = Sql.texts(move.source(), POPULATED);
    return views.isEmpty()
        ? Optional.empty()
        : Optional.of("refreshes the materialized views " + views + ", while writes stand still");
  }

  @Override
  public List<String> obstacles() throws SQLException {
    return onTarget("NOT pg_has_role(relowner, 'USAGE')").stream()
        .map(
            view ->
                "The target's role cannot refresh the materialized view "
                    + view
                    + ". Make it a member of the view's owner.")
        .toList();
  }

  @Override
  public List<String> finish() throws SQLException {
    List<String> views = onTarget("true");
    if (views.isEmpty()) {
      return views;
    }
    // A view's rows can depend on settings, so this is a new session with the database's own.
    try (Connection session = move.targetAddress().connect()) {
      Sql.execute(session, AS_AN_APPLICATION);
      for (String view : views) {
        Sql.execute(session, "REFRESH MATERIALIZED VIEW %1$s; ANALYZE %1$s".formatted(view));
      }
    }
    return views;
  }
}
