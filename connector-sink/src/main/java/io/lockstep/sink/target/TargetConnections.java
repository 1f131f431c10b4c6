package io.lockstep.sink.target;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.sink.config.SinkConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Properties;

/**
 * The sink's connections to the target. Closing it cuts them all. A worker keeps one connection for
 * life, because a pool that replaced it after an error would hide the error.
 */
public final class TargetConnections implements AutoCloseable {

  /**
   * Planner settings that force index lookups in nested loops, whatever the statistics say. That is
   * the one good plan for the sink's statements.
   */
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

  private final Sessions sessions;

  public TargetConnections(SinkConfig config) {
    Properties properties = new Properties();
    if (config.user() != null) {
      properties.put("user", config.user());
    }
    if (config.password() != null) {
      properties.put("password", config.password().value());
    }

    properties.put("ApplicationName", "lockstep " + config.connector());

    properties.put("connectTimeout", "10");
    properties.put("loginTimeout", "15");
    properties.put("socketTimeout", "30");
    properties.put("logServerErrorDetail", "false");
    properties.put("prepareThreshold", "2");
    properties.put("preparedStatementCacheQueries", "64");
    // The server plans again whatever DDL affects. The driver would drop every plan, and those that
    // read definitions take 0.1 s to make.
    properties.put("flushCacheOnDdl", "false");
    sessions = new Sessions(config.url().jdbc(), properties, "SET lock_timeout = 0");
  }

  /** A connection for short statements. It gives up on a server that does not answer. */
  public Connection control() throws SQLException {
    return sessions.open();
  }

  /** A connection that applies a stream's changes, as a replica if the role may be one. */
  public Connection apply(String stream) throws SQLException {
    Connection connection = sessions.open();
    Sql.run(connection, PLANS + "; " + NOTE_PATH + "; SELECT lockstep.enlist(?)", stream);
    becomeReplica(connection);
    connection.setNetworkTimeout(Runnable::run, 0);
    return connection;
  }

  /** Turns off foreign keys and ordinary triggers for the session, and says whether it could. */
  public static boolean becomeReplica(Connection connection) throws SQLException {
    try {
      Sql.execute(connection, "SET session_replication_role = replica");
      return true;
    } catch (SQLException e) {
      if (!SqlErrors.state(e).equals(SqlErrors.NOT_PERMITTED)) {
        throw e;
      }
      return Sql.anyTrue(
          connection, "SELECT current_setting('session_replication_role') = 'replica'");
    }
  }

  /** What to do about a role that may not be a replica. */
  public static String replicaRemedy(Connection connection) throws SQLException {
    String role = Sql.role(connection);
    return Sql.majorVersion(connection) >= 15
        ? "Run GRANT SET ON PARAMETER session_replication_role TO %s (on RDS, GRANT rds_superuser TO %s)"
            .formatted(role, role)
        : "As a superuser, run ALTER ROLE " + role + " SET session_replication_role = replica";
  }

  @Override
  public void close() {
    sessions.close();
  }
}
