package io.lockstep.cli.verify;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.sink.config.SinkConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Set;

/**
 * What the sink's role may do on the target, which decides what DDL would get in its way.
 *
 * @param actsAs the roles whose privileges it has
 */
record SinkRole(
    boolean superuser, boolean bypassesRowSecurity, boolean silencesTriggers, Set<String> actsAs) {
  static SinkRole read(Connection target, SinkConfig config) throws SQLException {
    String role = requireNonNullElse(config.user(), target.getMetaData().getUserName());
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
  boolean isHarmedByAdding(SchemaObject object, Definitions source) {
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
  boolean isHarmedByDropping(SchemaObject object, Definitions target) {
    return !superuser && object.kind() == ObjectKind.PRIVILEGE && isUsedBySink(target.top(object));
  }

  private static boolean isUsedBySink(SchemaObject top) {
    return switch (top.kind()) {
      case SCHEMA, ENUM, TYPE, SEQUENCE, TABLE -> true;
      default -> false;
    };
  }
}
