package io.lockstep.embedded;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.net.URLEncoder;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * How to reach one PostgreSQL database.
 *
 * @param options PgJDBC's other settings, such as {@code sslmode}
 */
public record ConnectionInfo(
    String host,
    int port,
    String name,
    String user,
    @Nullable String password,
    Map<String, String> options) {
  /** The URL, without the credentials. */
  public String jdbcUrl() {
    return "jdbc:postgresql://"
        + host
        + ":"
        + port
        + "/"
        + URLEncoder.encode(name, UTF_8)
        + options.entrySet().stream()
            .map(option -> option.getKey() + "=" + URLEncoder.encode(option.getValue(), UTF_8))
            .collect(joining("&", options.isEmpty() ? "" : "?", ""));
  }

  public Connection connect() throws SQLException {
    return DriverManager.getConnection(jdbcUrl(), user, password);
  }

  public void execute(String sql) throws SQLException {
    try (Connection connection = connect();
        Statement statement = connection.createStatement()) {
      statement.setEscapeProcessing(false);
      statement.execute(sql);
    }
  }

  /** The first column of a query's rows, as text. */
  public List<String> query(String sql, Object... parameters) throws SQLException {
    try (Connection connection = connect()) {
      return query(connection, sql, parameters);
    }
  }

  public static List<String> query(Connection connection, String sql, Object... parameters)
      throws SQLException {
    try (PreparedStatement statement = connection.prepareStatement(sql)) {
      for (int i = 0; i < parameters.length; i++) {
        statement.setObject(i + 1, parameters[i]);
      }
      List<String> values = new ArrayList<>();
      try (ResultSet rows = statement.executeQuery()) {
        while (rows.next()) {
          values.add(rows.getString(1));
        }
      }
      return values;
    }
  }

  public ConnectionInfo named(String otherName) {
    return new ConnectionInfo(host, port, otherName, user, password, options);
  }

  public ConnectionInfo as(String otherUser, @Nullable String otherPassword) {
    return new ConnectionInfo(host, port, name, otherUser, otherPassword, options);
  }

  public ConnectionInfo onPort(int otherPort) {
    return new ConnectionInfo(host, otherPort, name, user, password, options);
  }

  @Override
  public String toString() {
    return user + "@" + host + ":" + port + "/" + name;
  }
}
