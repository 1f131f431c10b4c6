package io.lockstep.sink.database;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.config.SinkConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.postgresql.Driver;
import org.slf4j.LoggerFactory;

/**
 * The connections to the target, with pinned settings. Closing it cuts them all. Each is kept for
 * as long as its worker is: a pool that replaced one after an error would hide the error.
 */
public final class TargetConnections implements AutoCloseable {
  private static final int CONTROL_TIMEOUT_MILLIS = 30_000;

  /**
   * Values are read as the source wrote them, and nothing that a role or a database sets has a say.
   */
  private static final String PINNED =
      """
      SET search_path = pg_catalog, pg_temp; SET TimeZone = 'UTC'; SET DateStyle = 'ISO, MDY';
      SET IntervalStyle = postgres; SET extra_float_digits = 3; SET bytea_output = hex; SET lc_monetary = 'C';
      SET xmloption = content; SET array_nulls = on; SET standard_conforming_strings = on;
      SET row_security = off; SET client_min_messages = error; SET transform_null_equals = off;
      SET default_transaction_isolation = 'read committed'; SET default_transaction_read_only = off;
      SELECT set_config(name, '0', false) FROM pg_settings WHERE name IN ('statement_timeout', 'lock_timeout',
        'transaction_timeout', 'idle_in_transaction_session_timeout', 'idle_session_timeout');
      SET jit = off
      """;

  /** Each statement has one good plan, whatever the statistics say: rows are found one by one. */
  private static final String PLANS =
      """
      SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET enable_hashjoin = off;
      SET enable_mergejoin = off; SET enable_bitmapscan = off; SET enable_memoize = off; SET enable_material = off;
      SET enable_nestloop = on; SET enable_indexscan = on; SET enable_tidscan = on;
      SET max_parallel_workers_per_gather = 0; SET work_mem = '32MB'
      """;

  /**
   * Lets the target's own functions, in checks, indexes and triggers, find names by the database's
   * search path, as they do for the application. Our statements must name what they use exactly
   * until {@link #OWN_PATH}.
   */
  public static final String DATABASE_PATH =
      "SELECT pg_catalog.set_config('search_path', pg_catalog.current_setting('lockstep.search_path'), true)";

  public static final String OWN_PATH = "SET LOCAL search_path = pg_catalog, pg_temp";

  private static final String NOTE_PATH =
      "SELECT set_config('lockstep.search_path', concat_ws(', ', 'pg_catalog', nullif(reset_val, ''), 'pg_temp'), false) FROM pg_settings WHERE name = 'search_path'";

  private final String url;
  private final Properties properties = new Properties();
  private final Set<Connection> open = ConcurrentHashMap.newKeySet();
  private volatile boolean closed;

  public TargetConnections(SinkConfig config) {
    url = config.url().jdbc();
    if (config.user() != null) {
      properties.put("user", config.user());
    }
    if (config.password() != null) {
      properties.put("password", config.password().value());
    }
    properties.put("assumeMinServerVersion", "14");
    properties.put("ApplicationName", "lockstep " + config.connector());
    properties.put("tcpKeepAlive", "true");
    properties.put("connectTimeout", "10");
    properties.put("loginTimeout", "15");
    properties.put("socketTimeout", Integer.toString(CONTROL_TIMEOUT_MILLIS / 1000));
    properties.put("logServerErrorDetail", "false");
    properties.put("prepareThreshold", "2");
    properties.put("preparedStatementCacheQueries", "64");
  }

  /** A connection for short statements. It gives up on a server that does not answer. */
  public Connection control() throws SQLException {
    Connection connection = connect();
    Sql.execute(connection, PINNED);
    return connection;
  }

  private Connection connect() throws SQLException {
    // Not through DriverManager, which cannot see into a plugin's class loader.
    Connection connection = requireNonNull(new Driver().connect(url, properties));
    open.add(connection);
    if (closed) {
      discard(connection);
      throw new SQLException("The sink is stopping", "08003");
    }
    return connection;
  }

  /** A connection that applies a stream's changes, as a replica if the role may be one. */
  public Connection apply(String stream) throws SQLException {
    Connection connection = connect();
    Sql.run(
        connection,
        PINNED + "; " + PLANS + "; " + NOTE_PATH + "; SELECT lockstep.enlist(?)",
        stream);
    becomeReplica(connection);
    connection.setNetworkTimeout(Runnable::run, 0);
    return connection;
  }

  /** Cuts a connection, which rolls its transaction back. Any thread may call it. */
  public void discard(Connection connection) {
    open.remove(connection);
    try {
      connection.abort(Runnable::run);
    } catch (SQLException e) {
      LoggerFactory.getLogger(TargetConnections.class).debug("A session was already gone", e);
    }
  }

  /** Turns off foreign keys and ordinary triggers for the session, and says whether it could. */
  static boolean becomeReplica(Connection connection) throws SQLException {
    try {
      Sql.execute(connection, "SET session_replication_role = replica");
      return true;
    } catch (SQLException e) {
      if (!SqlErrors.state(e).equals(SqlErrors.NOT_PERMITTED)) {
        throw e;
      }
      return Sql.holds(
          connection, "SELECT current_setting('session_replication_role') = 'replica'");
    }
  }

  /** What to do about a role that may not be a replica. */
  public static String replicaRemedy(Connection connection) throws SQLException {
    String role = QualifiedName.quote(Sql.texts(connection, "SELECT current_user").get(0));
    return connection.getMetaData().getDatabaseMajorVersion() >= 15
        ? "Run GRANT SET ON PARAMETER session_replication_role TO "
            + role
            + " (on RDS, GRANT rds_superuser TO "
            + role
            + ")"
        : "As a superuser, run ALTER ROLE " + role + " SET session_replication_role = replica";
  }

  @Override
  public void close() {
    closed = true;
    open.forEach(this::discard);
  }
}
