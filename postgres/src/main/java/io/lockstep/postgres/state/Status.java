package io.lockstep.postgres.state;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Lsn;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A stream's row of the view {@code lockstep.status}.
 *
 * @param lagSeconds how old the source's last applied commit or heartbeat is
 * @param changes the rows changed so far, those of loads included
 * @param problems what keeps the target from following, each with its cause and remedy
 */
public record Status(
    String name,
    String state,
    long lsn,
    double lagSeconds,
    long changes,
    int busyConnections,
    @Nullable String waitingFor,
    List<String> problems) {
  /** How the problem begins that has stopped a sink's task. */
  public static final String STOPPED = "The sink has stopped. ";

  /** Every stream that a sink has started on. */
  public static List<Status> all(Connection target) throws SQLException {
    if (!SchemaMigrator.has(target, "progress")) {
      return List.of();
    }
    if (!SchemaMigrator.has(target, "status")) {
      throw new StreamStateException(
          "The target's schema lockstep is older than this command. Upgrade the sink, and let it start.");
    }
    return Sql.query(
        target,
        "SELECT name, state, lsn, date_part('epoch', lag), changes, busy_connections, waiting_for,"
            // A sink that has yet to be upgraded has no such column.
            + " ARRAY(SELECT jsonb_array_elements_text(to_jsonb(s) -> 'problems')) AS problems FROM lockstep.status s ORDER BY name",
        row ->
            new Status(
                row.getString(1),
                row.getString(2),
                Lsn.parse(row.getString(3)),
                row.getDouble(4),
                row.getLong(5),
                row.getInt(6),
                row.getString(7),
                Sql.list(row, "problems")));
  }

  public static Optional<Status> read(Connection target, String stream) throws SQLException {
    return all(target).stream().filter(status -> status.name().equals(stream)).findAny();
  }

  /**
   * Whether a cutover has ended a stream. An older schema, which the sink has yet to upgrade, has
   * no fences.
   */
  public static boolean isFenced(Connection target, String stream) throws SQLException {
    return SchemaMigrator.has(target, "status")
        && Sql.anyTrue(
            target, "SELECT fenced_at IS NOT NULL FROM lockstep.streams WHERE name = ?", stream);
  }

  /**
   * The target's connection limits that are reached. A sink that gets no connection cannot say so
   * itself.
   */
  public static List<String> connectionLimits(Connection target) throws SQLException {
    return Sql.texts(
        target,
        """
        WITH others AS (SELECT * FROM pg_stat_activity WHERE datid IS NOT NULL AND usesysid IS NOT NULL AND pid <> pg_backend_pid())
        SELECT format('The connection limit of %s, %s, is reached. If that keeps the sink out, raise it.', owner, most) FROM (
          SELECT 'role ' || oid::regrole, rolconnlimit, (SELECT count(*) FROM others WHERE usesysid = r.oid) FROM pg_roles r WHERE rolcanlogin AND NOT rolsuper
          UNION ALL SELECT 'the database', datconnlimit, (SELECT count(*) FROM others WHERE datid = d.oid) FROM pg_database d WHERE datname = current_database()
          UNION ALL SELECT 'the server', current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int, count(*) FROM others
        ) limits(owner, most, used) WHERE most BETWEEN 0 AND used""");
  }

  /** Whether an error has stopped the sink's task. */
  public boolean hasFailed() {
    return state.equals("stopped")
        && problems.stream().anyMatch(problem -> problem.startsWith(STOPPED));
  }

  /** Why the stream cannot advance without help, if it is stopped or fenced. */
  public Optional<String> obstacle() {
    return switch (state) {
      case "stopped" ->
          Optional.of(
              "No sink is applying stream '%s'. Run lockstep status, with --connect or --data, to see why."
                  .formatted(name));
      case "fenced" ->
          Optional.of("Stream '" + name + "' was fenced by a cutover, and applies nothing more.");
      default -> Optional.empty();
    };
  }
}
