package io.lockstep.sink.ddl;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.definition.ObjectName;
import io.lockstep.postgres.definition.Plan;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.JsonValue;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * Commits enums' new labels at once, on another connection, for a target transaction in which rows
 * may use them. The server refuses a label that has not committed.
 *
 * @param open the connection that has that transaction
 * @param commitsAtOnce whether that has no later unit, so that only a new type's labels can be used
 *     in it
 */
record EarlyEnums(TargetConnections connections, Connection open, boolean commitsAtOnce) {
  /**
   * What a label is called that had to be added before the transaction's own changes to its type.
   */
  static String placeholder(String sourceOid) {
    return "lockstep_label_" + sourceOid;
  }

  /**
   * Does what it can of a step for an enum, which the target has as {@code live}. Returns the
   * statements that are left.
   */
  List<String> run(Plan.Step step, @Nullable SchemaObject live) throws SQLException {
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
          if (commitsAtOnce && !committed.startsWith("lockstep.")) {
            break;
          }
          addLabel(
              other,
              "ALTER TYPE " + committed,
              statement.substring(("ALTER TYPE " + type).length()),
              step.object());
          return List.of();
        }
      } else if (statement.startsWith("CREATE TYPE ")) {
        // Under a savepoint that holds for a type of the same transaction too, so it is made where
        // nobody uses it.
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
    }
    return List.of(statement);
  }

  /**
   * If the open transaction has locked the type, as by renaming a label, this rolls it back, adds
   * the label under its placeholder, and has the transaction applied again. That renames the
   * placeholder.
   */
  private void addLabel(Connection other, String alter, String addition, SchemaObject wanted)
      throws SQLException {
    try {
      Sql.execute(other, alter + addition);
    } catch (SQLException e) {
      if (!SqlErrors.state(e).equals(SqlErrors.LOCK_TIMEOUT)) {
        throw e;
      }
      List<String> labels = JsonValue.parse(wanted.get("labels")).each(JsonValue::text);
      Map.Entry<String, String> label =
          JsonValue.parse(wanted.get("label_oids")).texts().entrySet().stream()
              .filter(
                  each ->
                      (addition + " ")
                          .startsWith(" ADD VALUE " + Sql.literal(each.getValue()) + " "))
              .findAny()
              .orElseThrow();
      int next = labels.indexOf(label.getValue()) + 1;
      String nextOid =
          next == labels.size()
              ? "0"
              : Sql.text(
                  open,
                  "SELECT oid FROM pg_enum WHERE enumtypid = ?::regtype AND enumlabel = ?",
                  wanted.get("type"),
                  labels.get(next));
      Sql.execute(open, "ROLLBACK");
      Sql.execute(
          other,
          alter
              + " ADD VALUE IF NOT EXISTS "
              + Sql.literal(placeholder(label.getKey()))
              + String.join(
                  "",
                  Sql.texts(
                      other,
                      "SELECT ' BEFORE ' || quote_literal(enumlabel) FROM pg_enum WHERE oid = ?::oid",
                      nextOid)));
      throw new SQLTransientException(
          "A label of " + wanted.name() + " had to be committed first", e);
    }
  }
}
