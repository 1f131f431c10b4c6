package io.lockstep.postgres.definition;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What the sink's role may do on the target, which decides what DDL would get in its way.
 *
 * @param actsAs the roles whose privileges it has
 */
public record SinkRole(
    boolean superuser, boolean bypassesRowSecurity, boolean silencesTriggers, Set<String> actsAs) {
  /** Reads the role of that name, or the session's for null. */
  public static SinkRole read(Connection target, @Nullable String user) throws SQLException {
    String role = requireNonNullElse(user, target.getMetaData().getUserName());
    return Sql.first(
            target,
            """
            SELECT rolsuper, rolsuper OR rolbypassrls, rolsuper OR %s,
              ARRAY(SELECT other.rolname::text FROM pg_roles other WHERE pg_has_role(sink.oid, other.oid, 'USAGE')) AS acts_as
            FROM pg_roles sink WHERE rolname = ?"""
                .formatted(
                    Sql.majorVersion(target) < 15
                        ? "false"
                        : "has_parameter_privilege(sink.oid, 'session_replication_role', 'SET')"),
            row ->
                new SinkRole(
                    row.getBoolean(1),
                    row.getBoolean(2),
                    row.getBoolean(3),
                    Set.copyOf(Sql.list(row, "acts_as"))),
            role)
        .orElse(new SinkRole(false, false, false, Set.of()));
  }

  /**
   * Whether giving the target one of the source's objects could stop the sink, or make a trigger
   * act on rows that it has acted on.
   */
  public boolean isHarmedByAdding(SchemaObject object, Definitions source) {
    return switch (object.kind()) {
      case OWNER -> isUsedBySink(source.top(object)) && !actsAs.contains(object.get("role"));
      case PRIVILEGE -> !superuser && isUsedBySink(source.top(object)) && object.has("revoked");
      case FOREIGN_KEY -> !silencesTriggers;
      case TRIGGER -> !silencesTriggers && object.has("trigger");
      case SETTING ->
          object.has("fires_on_replica") || (object.has("row_security") && !bypassesRowSecurity);
      default -> false;
    };
  }

  /**
   * Whether the sink, or an application whose ownership is deferred, may need one of the target's
   * objects.
   */
  public boolean isHarmedByDropping(SchemaObject object, Definitions target) {
    return !superuser && object.kind() == ObjectKind.PRIVILEGE && isUsedBySink(target.top(object));
  }

  private static boolean isUsedBySink(SchemaObject top) {
    return switch (top.kind()) {
      case SCHEMA, ENUM, TYPE, SEQUENCE, TABLE -> true;
      default -> false;
    };
  }
}
