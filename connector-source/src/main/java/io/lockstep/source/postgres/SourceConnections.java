package io.lockstep.source.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.source.config.SourceConfig;
import java.net.URLEncoder;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.postgresql.Driver;
import org.slf4j.LoggerFactory;

/**
 * Opens sessions on the source that all print a value the same way, whatever their defaults. Their
 * commits wait for no synchronous standby, which may be this connector.
 */
public final class SourceConnections {
  private static final String PINNED =
      """
      SET search_path = pg_catalog; SET datestyle = 'ISO, YMD'; SET intervalstyle = postgres;
      SET timezone = 'UTC'; SET extra_float_digits = 3; SET bytea_output = hex;
      SET lc_monetary = 'C'; SET quote_all_identifiers = off; SET standard_conforming_strings = on;
      SET row_security = off; SET statement_timeout = 0; SET lock_timeout = 0; SET jit = off;
      SET idle_in_transaction_session_timeout = 0; SET default_transaction_isolation = 'read committed';
      SET client_min_messages = error; SET synchronous_commit = local;
      SELECT set_config(name, '0', false) FROM pg_settings
      WHERE name IN ('idle_session_timeout', 'transaction_timeout')""";

  /** After this long with no answer a server counts as gone, unless it may be waiting for locks. */
  private static final int SILENCE_MILLIS = 75_000;

  private final String url;
  private final Properties properties;
  private final Set<Connection> open = ConcurrentHashMap.newKeySet();
  private volatile boolean aborted;

  public SourceConnections(SourceConfig config) {
    properties = config.debezium().getJdbcConfig().asProperties();
    String host = properties.getProperty("hostname");
    url =
        "jdbc:postgresql://"
            + (host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host)
            + ":"
            + properties.getProperty("port", "5432")
            + "/"
            + URLEncoder.encode(config.debezium().databaseName(), UTF_8);
    properties.putIfAbsent("ApplicationName", "lockstep source");
    properties.putIfAbsent("tcpKeepAlive", "true");
    properties.putIfAbsent("loginTimeout", "20");
    properties.putIfAbsent("socketTimeout", Integer.toString(SILENCE_MILLIS / 1000));
    properties.put("assumeMinServerVersion", "14");
  }

  public Connection open() throws SQLException {
    return open(Map.of());
  }

  Connection openReplication() throws SQLException {
    Connection connection = open(Map.of("replication", "database", "preferQueryMode", "simple"));
    // A worker that has frozen holds the slot for this long, while its successor waits.
    Sql.execute(connection, "SET wal_sender_timeout = '20s'");
    return connection;
  }

  private Connection open(Map<String, String> extra) throws SQLException {
    Properties all = new Properties();
    all.putAll(properties);
    all.putAll(extra);
    // Not through DriverManager, which cannot see into a plugin's class loader.
    Connection connection = new Driver().connect(url, all);
    if (connection == null) {
      throw new SQLException("The host, port and database do not make an address: " + url, "08001");
    }
    open.removeIf(SourceConnections::isClosed);
    open.add(connection);
    try {
      if (aborted) {
        throw new SQLException("The connector is stopping", "08003");
      }
      Sql.execute(connection, PINNED);
      return connection;
    } catch (SQLException e) {
      connection.close();
      throw e;
    }
  }

  private static boolean isClosed(Connection connection) {
    try {
      return connection.isClosed();
    } catch (SQLException e) {
      return true;
    }
  }

  /**
   * Cuts every session, which wakes whoever waits on one, and opens no more. Any thread may call
   * it.
   */
  public void abortAll() {
    aborted = true;
    for (Connection connection : open) {
      try {
        connection.abort(Runnable::run);
      } catch (SQLException e) {
        LoggerFactory.getLogger(SourceConnections.class).debug("A session was already gone", e);
      }
    }
  }
}
