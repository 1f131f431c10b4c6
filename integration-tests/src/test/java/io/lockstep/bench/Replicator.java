package io.lockstep.bench;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.TestStream;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.Callable;

/**
 * A replicator in one configuration. It gets a link of its own to a source that it shares with the
 * others.
 */
interface Replicator {
  /** The table whose one row is the last thing in every backlog. */
  String FINISH_LINE = "CREATE TABLE finish_line (id int PRIMARY KEY)";

  String label();

  /** Whether capture and apply are timed one after the other, rather than together. */
  default boolean split() {
    return false;
  }

  /** Gives the target the seed rows, and leaves a slot that nothing is reading. */
  void prepare(TestStream link, Workload workload) throws Exception;

  /** Drains the backlog that has been written since. */
  void drain(TestStream link, Workload workload, Stopwatch stopwatch) throws Exception;

  /** Starts replicating, with an initial load. The tables exist on both sides. */
  void launch(TestStream link) throws Exception;

  /** Whether {@link #launch} wants an empty target instead. */
  default boolean makesSchema() {
    return false;
  }

  /**
   * Whether the load has ended. {@code hasLastRows} says whether the target has the last rows of
   * each table.
   */
  default boolean hasLoaded(TestStream link, Connection target, Callable<Boolean> hasLastRows)
      throws Exception {
    return hasLastRows.call();
  }

  /** Stops for good. */
  default void retire(TestStream link) throws Exception {
    link.close();
  }

  /**
   * A connection for probes. With no statistics they would read a whole table, at the cost of
   * whoever is being timed.
   */
  static Connection prober(ConnectionInfo target) throws SQLException {
    Connection connection = target.connect();
    Sql.texts(
        connection,
        "SELECT set_config('enable_seqscan', 'off', false), set_config('jit', 'off', false)");
    return connection;
  }

  static boolean hasFinished(Connection target) throws SQLException {
    return !Sql.texts(target, "SELECT id FROM finish_line").isEmpty();
  }
}
