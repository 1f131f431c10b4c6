package io.lockstep.source.synchronous;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.synchronous.NodeIdentity;
import io.lockstep.postgres.synchronous.NodeSchema;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.time.Clock;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The thread that gives a node's tables their triggers, and writes its heartbeats. The forwarder
 * cannot: a trigger waits for its table's writers, and they wait for the forwarder.
 */
final class NodeKeeper implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(NodeKeeper.class);
  private static final Duration HEARTBEAT = Duration.ofSeconds(1);

  /**
   * The wait between two readings of all tables is this many times as long as the last took. A new
   * table is seen at once.
   */
  private static final int DUTY = 100;

  private final SourceConfig config;
  private final Connection connection;
  private final Clock clock;
  private final Thread thread = new Thread(this::run, "lockstep-source-node");
  private volatile @Nullable Exception failure;

  /** Takes the connection over. */
  NodeKeeper(SourceConfig config, Connection connection, Clock clock) {
    this.config = config;
    this.connection = connection;
    this.clock = clock;
  }

  void start() {
    thread.setDaemon(true);
    thread.start();
  }

  private void run() {
    try {
      Clock.Timer reading = clock.timer();
      Long examined = null;
      while (true) {
        if (NodeIdentity.read(connection).isEmpty()) {
          throw LogForwarder.removed();
        }
        Long digest = Sql.number(connection, NodeSchema.CATALOG_DIGEST);
        long began = clock.nanos().getAsLong();
        if (!digest.equals(examined) || reading.isDue()) {
          boolean complete = installTriggers();
          report(NodeValidator.tables(config, connection));
          if (complete && !digest.equals(examined)) {
            Sql.run(connection, "SELECT setval('lockstep.examined', ?)", digest);
            examined = digest;
          }
          reading.restartAfter(began, complete ? DUTY : 0, HEARTBEAT, Duration.ofMinutes(1));
        }
        if (examined != null) {
          Sql.run(connection, "SELECT lockstep.send('H', '')");
        }
        Thread.sleep(HEARTBEAT.toMillis());
      }
    } catch (SQLException | RuntimeException e) {
      failure = e;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** Makes the triggers follow the filters, and says whether no table was too busy for that. */
  private boolean installTriggers() throws SQLException {
    List<PublishableTable> tables = config.tables().capturedTables(connection);
    Map<QualifiedName, Boolean> triggers = new NodeSchema(connection).triggers();
    boolean complete = true;
    for (PublishableTable table : tables) {
      if (!requireNonNullElse(triggers.remove(table.name()), false) && table.owned()) {
        complete &= alter(table.name(), NodeSchema.createTriggersSql(table.name()));
      }
    }
    for (QualifiedName table : triggers.keySet()) {
      complete &= alter(table, NodeSchema.dropTriggersSql(table));
    }
    return complete;
  }

  /**
   * Shows the problems in {@code lockstep.status}. Obstacles also make every write fail at its
   * COMMIT, until they are gone.
   */
  private void report(NodeValidator.TableProblems problems) throws SQLException {
    Sql.run(
        connection,
        "UPDATE lockstep.node SET obstacle = found FROM nullif(?, '') found WHERE obstacle IS DISTINCT FROM found;"
            + " UPDATE lockstep.streams SET source_problems = found FROM (SELECT ?::text[]) f(found) WHERE name = ? AND source_problems <> found",
        String.join(" ", problems.obstacles()),
        problems.all().toArray(String[]::new),
        config.prefix());
  }

  private boolean alter(QualifiedName table, String sql) throws SQLException {
    try {
      Sql.execute(connection, "SELECT set_config('lock_timeout', '500ms', true); " + sql);
      return true;
    } catch (SQLException e) {
      if (!Set.of(SqlErrors.LOCK_TIMEOUT, SqlErrors.DEADLOCK, "42P01")
          .contains(SqlErrors.state(e))) {
        throw e;
      }
      LOG.info("The triggers of {} will be changed later: {}", table, SqlErrors.describe(e));
      return false;
    }
  }

  void throwIfFailed() throws SQLException {
    Exception failed = failure;
    if (failed instanceof SQLException sql) {
      throw sql;
    } else if (failed != null) {
      throw (RuntimeException) failed;
    }
  }

  @Override
  public void close() {
    thread.interrupt();
    Sessions.abort(connection);
  }
}
