package io.lockstep.sink.schema;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.ServerErrorMessage;

/** Finds the constraint of the target that an error came from, and the DDL to drop it. */
public final class Constraints {
  /** The table that an error names, and those above it. */
  private static final String UP =
      "WITH RECURSIVE up(oid) AS (SELECT to_regclass(?)::oid UNION SELECT inhparent FROM up JOIN pg_inherits ON inhrelid = up.oid) ";

  private static final String OWNER =
      "CASE contypid WHEN 0 THEN 'TABLE ' || conrelid::regclass ELSE 'DOMAIN ' || contypid::regtype END";

  private static final String CHECK =
      UP
          + "SELECT format('ALTER %s DROP CONSTRAINT %I', "
          + OWNER
          + ", conname), '{}'::text[] AS columns FROM pg_constraint"
          + " WHERE conname = ? AND contype = 'c' AND coninhcount = 0 AND (conrelid IN (TABLE up) OR contypid = to_regtype(?))";

  private static final String INDEX =
      """
      SELECT coalesce((SELECT format('ALTER TABLE %s DROP CONSTRAINT %I', conrelid::regclass, conname) FROM pg_constraint WHERE conindid = indexrelid AND contype IN ('p', 'u', 'x')),
          'DROP INDEX ' || indexrelid::regclass),
        ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY ((indkey::int2[])[0 : indnkeyatts - 1])) AS columns
      FROM to_regclass(?) named JOIN pg_index ON indexrelid = coalesce(pg_partition_root(named), named)""";

  private static final String NOT_VALID =
      UP
          + "SELECT format('ALTER %s DROP CONSTRAINT %I', "
          + OWNER
          + ", conname),"
          + " format('ALTER %1$s ADD CONSTRAINT %2$I %3$s; COMMENT ON CONSTRAINT %2$I ON %4$s IS %5$L', "
          + OWNER
          + ", conname, pg_get_constraintdef(oid),"
          + " CASE contypid WHEN 0 THEN conrelid::regclass::text ELSE 'DOMAIN ' || contypid::regtype END, obj_description(oid, 'pg_constraint'))"
          + " FROM pg_constraint WHERE NOT convalidated AND coninhcount = 0 AND (conname = ? OR contype = 'n') AND (conrelid IN (TABLE up) OR contypid = to_regtype(?))";

  /** A constraint or a unique index, and the statement that drops it. */
  public record Violated(String drop, Set<String> columns) {
    /** Whether it is the one by which the source identifies the rows. */
    public boolean isKeyOf(TableSchema schema) {
      return (!columns.isEmpty() && columns.equals(Set.copyOf(schema.keyNames())))
          || (schema.identity() == TableSchema.Identity.KEY
              && columns.equals(
                  schema.identifying().stream()
                      .map(column -> schema.columns().get(column).name())
                      .collect(toSet())));
    }
  }

  /** The statements that drop a NOT VALID constraint, and that put it back as it was. */
  public record NotValid(String drop, String restore) {}

  private Constraints() {}

  public static Optional<Violated> violated(Connection connection, SQLException error)
      throws SQLException {
    ServerErrorMessage server = SqlErrors.server(error);
    if (server == null || server.getConstraint() == null) {
      return Optional.empty();
    }
    Sql.RowReader<Violated> reader =
        row -> new Violated(row.getString(1), Set.copyOf(Sql.list(row, "columns")));
    return (SqlErrors.state(error).equals(SqlErrors.CHECK_VIOLATION)
            ? Sql.query(
                connection,
                CHECK,
                reader,
                named(server, server.getTable()),
                server.getConstraint(),
                named(server, server.getDatatype()))
            : Sql.query(connection, INDEX, reader, named(server, server.getConstraint())))
        .stream().findAny();
  }

  /** The NOT VALID constraints that an error may have come from. */
  public static List<NotValid> notValid(Connection connection, SQLException error)
      throws SQLException {
    ServerErrorMessage server = SqlErrors.server(error);
    return server == null
            || !Set.of(SqlErrors.CHECK_VIOLATION, SqlErrors.NOT_NULL_VIOLATION)
                .contains(SqlErrors.state(error))
        ? List.of()
        : Sql.query(
            connection,
            NOT_VALID,
            row -> new NotValid(row.getString(1), row.getString(2)),
            named(server, server.getTable()),
            requireNonNullElse(server.getConstraint(), ""),
            named(server, server.getDatatype()));
  }

  private static @Nullable String named(ServerErrorMessage server, @Nullable String name) {
    return name == null || server.getSchema() == null
        ? null
        : new QualifiedName(server.getSchema(), name).sql();
  }
}
