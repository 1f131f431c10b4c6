package io.lockstep.postgres.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.net.URLEncoder;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.jspecify.annotations.Nullable;

/**
 * How to reach one PostgreSQL database.
 *
 * @param host one host; or several with commas between, each but the last with its port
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
    return PostgresUrl.of(host, Integer.toString(port), name)
        + options.entrySet().stream()
            .map(option -> option.getKey() + "=" + URLEncoder.encode(option.getValue(), UTF_8))
            .collect(joining("&", options.isEmpty() ? "" : "?", ""));
  }

  /** Opens a session with the database's own defaults, as an application would. */
  public Connection connect() throws SQLException {
    return DriverManager.getConnection(jdbcUrl(), Sessions.withPrimary(jdbcUrl(), credentials()));
  }

  /** Opens a session with the pinned settings. */
  public Connection open() throws SQLException {
    return sessions().open();
  }

  private Properties credentials() {
    Properties properties = new Properties();
    properties.put("user", user);
    properties.compute("password", (key, none) -> password);
    return properties;
  }

  public Sessions sessions() {
    return sessions("");
  }

  /** Sessions that wait no longer than this for a lock. */
  public Sessions sessions(Duration lockTimeout) {
    return sessions("SET lock_timeout = " + Math.min(Integer.MAX_VALUE, lockTimeout.toMillis()));
  }

  private Sessions sessions(String settings) {
    Properties properties = credentials();
    properties.put("loginTimeout", "20");
    return new Sessions(jdbcUrl(), properties, settings);
  }

  public void execute(String sql) throws SQLException {
    try (Connection connection = connect()) {
      Sql.execute(connection, sql);
    }
  }

  /** The first column of a query's rows, as text. */
  public List<String> query(String sql, Object... parameters) throws SQLException {
    try (Connection connection = connect()) {
      return Sql.texts(connection, sql, parameters);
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
