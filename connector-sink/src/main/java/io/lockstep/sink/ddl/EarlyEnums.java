package io.lockstep.sink.ddl;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.definition.ObjectName;
import io.lockstep.postgres.definition.Plan;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Commits enums' new labels at once, on another connection, for a target transaction in which rows
 * may use them. The server refuses a label that has not committed.
 */
record EarlyEnums(TargetConnections connections, int majorVersion) {
  private static final Logger LOG = LoggerFactory.getLogger(EarlyEnums.class);

  /**
   * Does what it can of a step for an enum, which the target has as {@code live}. Returns the
   * statements that are left.
   */
  List<String> run(Plan.Step step, @Nullable SchemaObject live) {
    String type = step.object().get("type");
    String statement = step.statement();
    try (Connection other = connections.control()) {
      Sql.execute(other, "SET lock_timeout = '1s'");
      if (live != null && statement.startsWith("ALTER TYPE " + type + " ADD VALUE ")) {
        for (String committed :
            Sql.texts(
                other,
                "SELECT oid::regtype FROM pg_type WHERE oid = split_part(?, '/', 2)::oid",
                live.address())) {
          Sql.execute(
              other,
              "ALTER TYPE " + committed + statement.substring(("ALTER TYPE " + type).length()));
          return List.of();
        }
      } else if (majorVersion < 17 && statement.startsWith("CREATE TYPE ")) {
        // Before PostgreSQL 17 that holds for a type of the same transaction too, so it is made
        // where nobody uses it.
        String name = "enum_" + requireNonNull(step.object().address()).replaceFirst(".*/", "");
        Sql.execute(
            other,
            "DROP TYPE IF EXISTS lockstep.%1$s; CREATE TYPE lockstep.%1$s%2$s"
                .formatted(name, statement.substring(("CREATE TYPE " + type).length())));
        ObjectName wanted = ObjectName.of(type);
        return List.of(
            "ALTER TYPE lockstep.%s SET SCHEMA %s".formatted(name, wanted.first()),
            "ALTER TYPE %s.%s RENAME TO %s".formatted(wanted.first(), name, wanted.last()));
      }
    } catch (SQLException e) {
      LOG.debug("The step needs what the open transaction has done to its type", e);
    }
    return List.of(statement);
  }
}
