package io.lockstep.sink.database;

import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Short forms of the JDBC calls that the sink makes outside its fast path. */
public final class Sql {
  /** Makes a value of a result's current row. */
  public interface RowReader<T> {
    T read(ResultSet row) throws SQLException;
  }

  private Sql() {}

  public static void execute(Connection connection, String sql) throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.setEscapeProcessing(false);
      statement.execute(sql);
    }
  }

  public static void run(Connection connection, String sql, @Nullable Object... parameters)
      throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      bind(statement, parameters);
      statement.execute();
    }
  }

  /**
   * Runs several statements, and returns the numbers of those whose first column has that label.
   */
  public static List<Double> collect(
      Connection connection, String sql, String label, @Nullable Object... parameters)
      throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      bind(statement, parameters);
      List<Double> numbers = new ArrayList<>();
      for (boolean rows = statement.execute();
          rows || statement.getUpdateCount() >= 0;
          rows = statement.getMoreResults()) {
        ResultSet result = statement.getResultSet();
        if (rows && result.getMetaData().getColumnLabel(1).equals(label) && result.next()) {
          numbers.add(result.getDouble(1));
        }
      }
      return numbers;
    }
  }

  public static <T> List<T> query(
      Connection connection, String sql, RowReader<T> reader, @Nullable Object... parameters)
      throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      bind(statement, parameters);
      List<T> rows = new ArrayList<>();
      try (ResultSet result = statement.executeQuery()) {
        while (result.next()) {
          rows.add(reader.read(result));
        }
      }
      return rows;
    }
  }

  /** Text goes untyped, so that the server reads it as the type that the statement asks for. */
  private static void bind(PreparedStatement statement, @Nullable Object[] parameters)
      throws SQLException {
    for (int i = 0; i < parameters.length; i++) {
      if (parameters[i] instanceof String text) {
        statement.setObject(i + 1, text, Types.OTHER);
      } else {
        statement.setObject(i + 1, parameters[i]);
      }
    }
  }

  public static List<String> texts(
      Connection connection, String sql, @Nullable Object... parameters) throws SQLException {
    return query(connection, sql, row -> row.getString(1), parameters);
  }

  public static boolean holds(Connection connection, String sql, @Nullable Object... parameters)
      throws SQLException {
    return query(connection, sql, row -> row.getBoolean(1), parameters).contains(true);
  }

  /** A column of type text[]. */
  public static List<String> list(ResultSet row, String column) throws SQLException {
    return List.of((String[]) row.getArray(column).getArray());
  }
}
