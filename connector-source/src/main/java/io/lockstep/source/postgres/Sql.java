package io.lockstep.source.postgres;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/** Short forms of the JDBC calls that this connector makes. */
public final class Sql {
  /** Makes a value of a result's current row. */
  interface RowReader<T> {
    T read(ResultSet row) throws SQLException;
  }

  private Sql() {}

  static void execute(Connection connection, String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.setEscapeProcessing(false);
      statement.execute(sql);
    }
  }

  static <T> List<T> query(
      Connection connection, String sql, RowReader<T> reader, Object... parameters)
      throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      for (int i = 0; i < parameters.length; i++) {
        statement.setObject(i + 1, parameters[i]);
      }
      List<T> rows = new ArrayList<>();
      try (ResultSet result = statement.executeQuery()) {
        while (result.next()) {
          rows.add(reader.read(result));
        }
      }
      return rows;
    }
  }

  static String text(Connection connection, String sql, Object... parameters) throws SQLException {
    return query(connection, sql, row -> row.getString(1), parameters).get(0);
  }

  static boolean holds(Connection connection, String sql, Object... parameters)
      throws SQLException {
    return query(connection, sql, row -> row.getBoolean(1), parameters).contains(true);
  }

  /** A column of type text[][] that has a schema and a name in each row, or is null. */
  static List<QualifiedName> names(ResultSet row, String column) throws SQLException {
    java.sql.Array array = row.getArray(column);
    return array == null
        ? List.of()
        : Arrays.stream((String[][]) array.getArray())
            .map(pair -> new QualifiedName(pair[0], pair[1]))
            .toList();
  }

  static String literal(String text) {
    return "'" + text.replace("'", "''") + "'";
  }

  /** An error's SQLSTATE. One that has none is the connection's. */
  public static String state(SQLException e) {
    return requireNonNullElse(e.getSQLState(), "08000");
  }

  /** A column of type oid[] or bigint[], which may be null. */
  static List<Long> oids(ResultSet row, String column) throws SQLException {
    java.sql.Array array = row.getArray(column);
    return array == null ? List.of() : List.of((Long[]) array.getArray());
  }
}
