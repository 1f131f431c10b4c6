package io.lockstep.cli.cutover;

import io.lockstep.postgres.jdbc.Sql;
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
    for (String view : views) {
      move.onTarget(
          () ->
              Sql.execute(
                  move.target(), "REFRESH MATERIALIZED VIEW %1$s; ANALYZE %1$s".formatted(view)));
    }
    return views;
  }
}
