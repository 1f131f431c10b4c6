package io.lockstep.postgres.jdbc;

import io.lockstep.protocol.QualifiedName;
import java.sql.Array;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * Short forms of JDBC calls. Each prepares a statement, binds its parameters, runs it and closes
 * it.
 */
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
   * Runs several statements. Returns the first value of each result whose first column has that
   * label.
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
      return rows(statement.executeQuery(), reader);
    }
  }

  /**
   * Runs several statements in one round trip, and returns the rows of the last that has a result.
   */
  public static <T> List<T> last(
      Connection connection, String sql, RowReader<T> reader, @Nullable Object... parameters)
      throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      bind(statement, parameters);
      ResultSet last = null;
      for (boolean hasResult = statement.execute();
          hasResult || statement.getUpdateCount() >= 0;
          hasResult = statement.getMoreResults(Statement.KEEP_CURRENT_RESULT)) {
        last = hasResult ? statement.getResultSet() : last;
      }
      return last == null ? List.of() : rows(last, reader);
    }
  }

  private static <T> List<T> rows(ResultSet result, RowReader<T> reader) throws SQLException {
    List<T> rows = new ArrayList<>();
    while (result.next()) {
      rows.add(reader.read(result));
    }
    return rows;
  }

  /** Binds the parameters. Strings go untyped, so that the server infers their types. */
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

  public static boolean anyTrue(Connection connection, String sql, @Nullable Object... parameters)
      throws SQLException {
    return query(connection, sql, row -> row.getBoolean(1), parameters).contains(true);
  }

  /** Runs a query, and returns its first row if it has one. */
  public static <T> Optional<T> first(
      Connection connection, String sql, RowReader<T> reader, @Nullable Object... parameters)
      throws SQLException {
    return query(connection, sql, reader, parameters).stream().findFirst();
  }

  /** Runs a query whose rows are the entries of a map. */
  public static <K, V> Map<K, V> map(
      Connection connection,
      String sql,
      RowReader<K> key,
      RowReader<V> value,
      @Nullable Object... parameters)
      throws SQLException {
    Map<K, V> map = new LinkedHashMap<>();
    query(connection, sql, row -> Map.entry(key.read(row), value.read(row)), parameters)
        .forEach(entry -> map.put(entry.getKey(), entry.getValue()));
    return map;
  }

  public static String text(Connection connection, String sql, @Nullable Object... parameters)
      throws SQLException {
    return texts(connection, sql, parameters).get(0);
  }

  public static long number(Connection connection, String sql, @Nullable Object... parameters)
      throws SQLException {
    return Long.parseLong(text(connection, sql, parameters));
  }

  public static int backendPid(Connection connection) throws SQLException {
    return (int) number(connection, "SELECT pg_backend_pid()");
  }

  /** The session's role, quoted for SQL. */
  public static String role(Connection connection) throws SQLException {
    return QualifiedName.quote(text(connection, "SELECT current_user"));
  }

  public static int majorVersion(Connection connection) throws SQLException {
    return connection.getMetaData().getDatabaseMajorVersion();
  }

  /** Quotes a value for a statement that takes no parameters. */
  public static String literal(String text) {
    return "'" + text.replace("'", "''") + "'";
  }

  /** Reads a schema and a name from a row's first two columns. */
  public static QualifiedName name(ResultSet row) throws SQLException {
    return new QualifiedName(row.getString(1), row.getString(2));
  }

  /** Reads a column of type text[]. */
  public static List<String> list(ResultSet row, String column) throws SQLException {
    return List.of((String[]) row.getArray(column).getArray());
  }

  /** Reads a column of type text[][] that has a schema and a name in each row, or is null. */
  public static List<QualifiedName> names(ResultSet row, String column) throws SQLException {
    Array array = row.getArray(column);
    return array == null
        ? List.of()
        : Arrays.stream((String[][]) array.getArray())
            .map(pair -> new QualifiedName(pair[0], pair[1]))
            .toList();
  }

  /** Reads a column of type oid[] or bigint[], which may be null. */
  public static List<Long> oids(ResultSet row, String column) throws SQLException {
    Array array = row.getArray(column);
    return array == null ? List.of() : List.of((Long[]) array.getArray());
  }
}
