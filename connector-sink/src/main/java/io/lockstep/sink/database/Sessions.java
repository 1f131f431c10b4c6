package io.lockstep.sink.database;

import com.zaxxer.hikari.HikariConfig;
import com.zaxxer.hikari.HikariDataSource;
import com.zaxxer.hikari.pool.HikariPool;
import io.lockstep.protocol.Name;
import io.lockstep.sink.config.SinkConfig;
import java.sql.Connection;
import java.sql.SQLException;
import org.postgresql.Driver;
import org.slf4j.LoggerFactory;

/** A pool of connections to the target, with pinned settings. Closing it cuts those in use. */
public final class Sessions implements AutoCloseable {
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

  private final HikariDataSource pool;

  public Sessions(SinkConfig config, int size) throws SQLException {
    HikariConfig hikari = new HikariConfig();
    hikari.setPoolName("lockstep-" + config.connector().replace(':', '_'));
    hikari.setDriverClassName(Driver.class.getName());
    hikari.setJdbcUrl(config.url().jdbc());
    hikari.setUsername(config.user());
    hikari.setPassword(config.password() == null ? null : config.password().value());
    hikari.setMaximumPoolSize(size);
    hikari.setMinimumIdle(1);
    hikari.setMaxLifetime(0);
    hikari.setKeepaliveTime(0);
    hikari.setConnectionTimeout(15_000);
    hikari.addDataSourceProperty("assumeMinServerVersion", "14");
    hikari.addDataSourceProperty("ApplicationName", "lockstep " + config.connector());
    hikari.addDataSourceProperty("tcpKeepAlive", "true");
    hikari.addDataSourceProperty("connectTimeout", "10");
    hikari.addDataSourceProperty("socketTimeout", Integer.toString(CONTROL_TIMEOUT_MILLIS / 1000));
    hikari.addDataSourceProperty("logServerErrorDetail", "false");
    hikari.addDataSourceProperty("prepareThreshold", "2");
    hikari.addDataSourceProperty("preparedStatementCacheQueries", "64");
    try {
      pool = new HikariDataSource(hikari);
    } catch (HikariPool.PoolInitializationException e) {
      throw e.getCause() instanceof SQLException cause
          ? cause
          : new SQLException(e.getMessage(), "08001", e);
    }
    // The first connection is kept, but none is opened before it is asked for.
    pool.setMinimumIdle(0);
  }

  /** A connection for short statements. It gives up on a server that does not answer. */
  public Connection control() throws SQLException {
    Connection connection = borrow();
    Sql.execute(connection, PINNED);
    return connection;
  }

  /** The pool opens its connections one at a time, so whatever can be is done after that. */
  private Connection borrow() throws SQLException {
    try {
      return pool.getConnection();
    } catch (SQLException e) {
      throw e.getCause() instanceof SQLException cause ? cause : e;
    }
  }

  /** A connection that applies a stream's changes, as a replica if the role may be one. */
  public Connection apply(String stream) throws SQLException {
    Connection connection = borrow();
    Sql.run(connection, PINNED + "; " + PLANS + "; SELECT lockstep.enlist(?)", stream);
    becomeReplica(connection);
    connection.setNetworkTimeout(Runnable::run, 0);
    return connection;
  }

  /**
   * Cuts a connection, which rolls its transaction back, and makes room for another. Any thread may
   * call it.
   */
  public void discard(Connection connection) {
    try {
      connection.abort(Runnable::run);
    } catch (SQLException e) {
      LoggerFactory.getLogger(Sessions.class).debug("A session was already gone", e);
    }
    pool.evictConnection(connection);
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
    String role = Name.quote(Sql.texts(connection, "SELECT current_user").get(0));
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
    pool.close();
  }
}
