package io.lockstep.postgres.catalog;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Finds tables by the names that users give them, and by their place in an inheritance tree. */
public final class TableNames {
  /** A table of the catalog. */
  public record Table(QualifiedName name, long oid) {}

  private static final String NAMED =
      """
      WITH RECURSIVE down(oid, relkind, depth) AS (
        SELECT c.oid, relkind, 0 FROM parse_ident(convert_from(?, coalesce(?::name, getdatabaseencoding()))) parts, pg_namespace n JOIN pg_class c ON n.oid = c.relnamespace
        WHERE relkind IN ('r', 'p') AND ARRAY[n.nspname::text, c.relname::text] IN (parts, 'public'::text || parts)
        UNION SELECT c.oid, c.relkind, depth + 1 FROM down JOIN pg_inherits ON inhparent = down.oid AND down.relkind = 'p' JOIN pg_class c ON c.oid = inhrelid)
      SELECT nspname, relname, c.oid FROM down JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace ORDER BY depth""";

  private static final String RELATIVES =
      """
      WITH RECURSIVE up(oid) AS (SELECT ?::oid UNION SELECT %s FROM up JOIN pg_inherits ON %s = up.oid)
      SELECT nspname, relname FROM up JOIN pg_class c USING (oid) JOIN pg_namespace n ON n.oid = relnamespace ORDER BY c.oid""";

  private TableNames() {}

  /**
   * The table that SQL would take a name for, with {@code public} as the default schema, and then
   * its partitions. There are none if there is no such table, or the bytes are no name at all.
   *
   * @param encoding that of the bytes, or null for the database's own
   */
  public static List<Table> withPartitions(
      Connection connection, byte[] name, @Nullable String encoding) throws SQLException {
    try {
      return Sql.query(
          connection, NAMED, row -> new Table(Sql.name(row), row.getLong(3)), name, encoding);
    } catch (SQLException e) {
      if (SqlErrors.state(e).startsWith("22")) {
        return List.of();
      }
      throw e;
    }
  }

  /** The names of a table and its descendants if {@code below}, or else its ancestors. */
  public static List<QualifiedName> relatives(Connection connection, long oid, boolean below)
      throws SQLException {
    return Sql.query(
        connection,
        below
            ? RELATIVES.formatted("inhrelid", "inhparent")
            : RELATIVES.formatted("inhparent", "inhrelid"),
        Sql::name,
        oid);
  }

  /** The partitioned table at the top of a partition's tree, or else the table itself. */
  public static QualifiedName root(Connection connection, QualifiedName table) throws SQLException {
    return Sql.query(
            connection,
            "SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = coalesce(pg_partition_root(?::regclass), ?::regclass)",
            Sql::name,
            table.sql(),
            table.sql())
        .get(0);
  }
}
