package io.lockstep.cli;

import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.database.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/** Finds the source's table that a user named. */
final class TableNames {
  private static final String NAMES =
      "SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE ";

  private TableNames() {}

  /** Reads a name as SQL would, with {@code public} as the default schema. */
  static QualifiedName resolve(Connection source, String given) throws SQLException {
    List<QualifiedName> found = List.of();
    try {
      found =
          Sql.query(
              source,
              NAMES
                  + "relkind IN ('r', 'p') AND ARRAY[nspname::text, relname::text] IN (parse_ident(?), 'public'::text || parse_ident(?))",
              row -> new QualifiedName(row.getString(1), row.getString(2)),
              given,
              given);
    } catch (SQLException e) {
      if (!"22023".equals(e.getSQLState())) {
        throw e;
      }
    }
    if (found.isEmpty()) {
      throw new IllegalStateException(
          "The source has no table " + given + ". Name it as SQL would, such as shop.\"Orders\".");
    }
    return found.get(0);
  }

  static QualifiedName root(Connection source, QualifiedName table) throws SQLException {
    return Sql.query(
            source,
            NAMES + "c.oid = coalesce(pg_partition_root(?::regclass), ?::regclass)",
            row -> new QualifiedName(row.getString(1), row.getString(2)),
            table.sql(),
            table.sql())
        .get(0);
  }
}
