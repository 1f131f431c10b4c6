package io.lockstep.postgres.jdbc;

import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.jspecify.annotations.Nullable;
import org.postgresql.Driver;

/**
 * Opens sessions on one database, and can abort them all. Every session has the same pinned
 * settings, so that a value prints and parses alike on every server, whatever its roles and
 * databases set. Any thread may call it.
 */
public final class Sessions implements AutoCloseable {
  public static final int OLDEST_VERSION = 14;

  /** The SET clauses that decide how values and definitions print and parse. */
  public static final List<String> PRINTING =
      List.of(
          "SET search_path = pg_catalog, pg_temp",
          "SET TimeZone = 'UTC'",
          "SET DateStyle = 'ISO, MDY'",
          "SET IntervalStyle = postgres",
          "SET extra_float_digits = 3",
          "SET bytea_output = hex",
          "SET lc_monetary = 'C'",
          "SET xmloption = content",
          "SET array_nulls = on",
          "SET quote_all_identifiers = off",
          "SET standard_conforming_strings = on",
          "SET transform_null_equals = off",
          "SET row_security = off",
          "SET jit = off");

  private static final String PINNED =
      String.join("; ", PRINTING)
          + """
      ; SET client_min_messages = error; SET default_transaction_isolation = 'read committed'; SET default_transaction_read_only = off;
      SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN
        ('statement_timeout', 'transaction_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout');
      """;

  /**
   * What a user adds to the way that sessions are opened.
   *
   * @param first statements for each session but a WAL sender. They run before the pinned settings,
   *     and so cannot change those.
   */
  public record Hooks(Connector driver, List<String> first) {
    // DriverManager cannot see into a plugin's class loader.
    public static final Hooks NONE =
        new Hooks((url, properties) -> new Driver().connect(url, properties), List.of());
  }

  /** Makes a connection, or returns null if the URL is none. */
  public interface Connector {
    @Nullable Connection connect(String url, Properties properties) throws SQLException;
  }

  private final String url;
  private final Hooks hooks;
  private final Properties properties;
  private final String moreSettings;
  private final Set<Connection> open = ConcurrentHashMap.newKeySet();
  private volatile boolean closed;

  /** Each session runs the SET statements of {@code moreSettings} after the pinned ones. */
  public Sessions(String url, Properties properties, String moreSettings) {
    this(url, properties, moreSettings, Hooks.NONE);
  }

  public Sessions(String url, Properties properties, String moreSettings, Hooks hooks) {
    this.hooks = hooks;
    this.url = url;
    this.properties = properties;
    this.moreSettings = moreSettings;
  }

  public Connection open() throws SQLException {
    return open(Map.of(), "");
  }

  /**
   * Opens a WAL sender. Its timeout is how long a frozen worker can keep a slot from its successor.
   */
  public Connection openReplication() throws SQLException {
    return open(
        Map.of("replication", "database", "preferQueryMode", "simple"),
        "SET wal_sender_timeout = '20s';");
  }

  private Connection open(Map<String, String> mode, String settings) throws SQLException {
    Properties all = new Properties();
    all.put("tcpKeepAlive", "true");
    all.putAll(properties);
    all.putAll(mode);

    all.put("assumeMinServerVersion", Integer.toString(OLDEST_VERSION));
    Connection connection = hooks.driver().connect(url, withPrimary(url, all));
    if (connection == null) {
      throw new SQLTransientException(
          "The host, port and database do not make an address: " + url.replaceFirst("\\?.*", ""));
    }
    open.removeIf(Sessions::isClosed);
    open.add(connection);
    try {
      if (closed) {
        throw new SQLTransientException("The connector is stopping");
      }
      for (String statement : mode.isEmpty() ? hooks.first() : List.<String>of()) {
        Sql.execute(connection, statement);
      }
      Sql.execute(connection, PINNED + settings + moreSettings);
      return connection;
    } catch (SQLException e) {
      abort(connection);
      throw e;
    }
  }

  /** Makes the properties choose the primary among several hosts, unless they or the URL choose. */
  public static Properties withPrimary(String url, Properties properties) {
    if (PostgresUrl.hasSeveralHosts(url)
        && !url.contains("targetServerType=")
        && properties.putIfAbsent("targetServerType", "primary") == null) {
      // The driver would take a primary whose database a cutover has made read-only for a standby.
      properties.merge(
          "options", "-c default_transaction_read_only=off", (given, ours) -> given + " " + ours);
    }
    return properties;
  }

  private static boolean isClosed(Connection connection) {
    try {
      return connection.isClosed();
    } catch (SQLException e) {
      return true;
    }
  }

  /** Aborts a connection, which rolls its transaction back and wakes a thread that waits on it. */
  public static void abort(Connection connection) {
    try {
      connection.abort(Runnable::run);
    } catch (SQLException e) {
      throw new IllegalStateException("PgJDBC refuses an abort only if it has no executor", e);
    }
  }

  /** Aborts every session, and opens no more. */
  @Override
  public void close() {
    closed = true;
    open.forEach(Sessions::abort);
  }
}
