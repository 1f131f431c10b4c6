package io.lockstep.cli.stream;

import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.Name;
import io.lockstep.sink.database.Sql;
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
 */
public record Status(
    String name,
    String state,
    long lsn,
    double lagSeconds,
    long changes,
    int busyConnections,
    @Nullable String waitingFor) {
  /** Every stream that a sink has started on. */
  public static List<Status> all(Connection target) throws SQLException {
    if (!Scope.exists(target, new Name("lockstep", "progress"))) {
      return List.of();
    }
    if (!Scope.exists(target, new Name("lockstep", "status"))) {
      throw new IllegalStateException(
          "The target's schema lockstep is older than this command. Upgrade the sink, and let it start.");
    }
    return Sql.query(
        target,
        "SELECT name, state, lsn, date_part('epoch', lag), changes, busy_connections, waiting_for FROM lockstep.status ORDER BY name",
        row ->
            new Status(
                row.getString(1),
                row.getString(2),
                Lsn.parse(row.getString(3)),
                row.getDouble(4),
                row.getLong(5),
                row.getInt(6),
                row.getString(7)));
  }

  public static Optional<Status> read(Connection target, String stream) throws SQLException {
    return all(target).stream().filter(status -> status.name().equals(stream)).findAny();
  }

  /**
   * Whether a cutover has ended a stream. An older schema, which the sink has yet to upgrade, has
   * no fences.
   */
  public static boolean isFenced(Connection target, String stream) throws SQLException {
    return Scope.exists(target, new Name("lockstep", "status"))
        && Sql.holds(
            target, "SELECT fenced_at IS NOT NULL FROM lockstep.streams WHERE name = ?", stream);
  }

  /** Why the target is not moving, and will not by itself; if that is so. */
  public Optional<String> obstacle() {
    return switch (state) {
      case "stopped" ->
          Optional.of(
              "No sink is applying stream '"
                  + name
                  + "'. Run lockstep status --connect URL to see why.");
      case "fenced" ->
          Optional.of("Stream '" + name + "' was fenced by a cutover, and applies nothing more.");
      default -> Optional.empty();
    };
  }
}
