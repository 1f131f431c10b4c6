package io.lockstep.sink.ddl;

import io.lockstep.postgres.definition.SchemaEvent;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.scheduler.batch.KeyedTable;
import io.lockstep.scheduler.batch.SchemaChange;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.schema.BarrierApplier;
import io.lockstep.sink.schema.SchemaFollower;
import io.lockstep.sink.schema.TableMapping;
import io.lockstep.sink.schema.TableMappings;
import io.lockstep.sink.schema.TableTruncator;
import io.lockstep.sink.target.CannotApplyException;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Follows the schema by the source's events. The target then has each table under the source's
 * name, with the source's columns, so a table schema only has to be mapped. Every worker's thread
 * calls it.
 */
public record EventFollower(SinkConfig config, TargetConnections connections, String stream)
    implements SchemaFollower {
  private static final Logger LOG = LoggerFactory.getLogger(EventFollower.class);
  private static final Duration LOCK_RETRY_PAUSE = Duration.ofMillis(500);

  @Override
  public void apply(Connection connection, SchemaChange change) throws SQLException {
    SchemaEvent event = parse(change);
    try {
      if (event.kind() == SchemaEvent.Kind.SEQUENCES) {
        setSequences(connection, event.sequences());
      } else if (event.kind().isOfInitialLoad()) {
        // One transaction cannot lock thousands of tables. Each piece can be repeated.
        try (Connection own = connections.apply(stream)) {
          applyOnce(DdlSession.inPieces(own, change, connections, stream), change, event);
        }
      } else {
        applyInTransaction(connection, change, event);
      }
    } catch (SQLException e) {
      if (SqlErrors.isTransient(e)) {
        throw e;
      }
      throw new CannotApplyException(
          change.unit(),
          ": its schema change failed: "
              + SqlErrors.describe(e)
              + ". Mend this on the target, and restart the task.");
    }
  }

  private static SchemaEvent parse(SchemaChange change) {
    try {
      return SchemaEvent.read(change.event());
    } catch (IllegalArgumentException e) {
      throw new CannotApplyException(
          change.unit(),
          ": its schema change is of a kind that this release does not know. Upgrade the sink.");
    }
  }

  /**
   * Gives way whenever a lock is not granted soon, since readers queue behind a waiting statement.
   */
  private void applyInTransaction(Connection connection, SchemaChange change, SchemaEvent event)
      throws SQLException {
    while (true) {
      Sql.execute(connection, "SAVEPOINT schema_event");
      try {
        applyOnce(DdlSession.inTransaction(connection, change, connections), change, event);
        Sql.execute(connection, "RELEASE schema_event");
        return;
      } catch (SQLException | CannotApplyException e) {
        boolean locked =
            e instanceof SQLException sql && SqlErrors.state(sql).equals(SqlErrors.LOCK_TIMEOUT);
        boolean dispensable =
            event.held()
                && event.kind() == SchemaEvent.Kind.COMMAND
                && !(e instanceof SQLException sql && SqlErrors.isTransient(sql));
        if (!locked && !dispensable) {
          throw e;
        }
        Sql.execute(connection, "ROLLBACK TO schema_event; RELEASE schema_event");
        if (!locked) {
          LOG.warn(
              "A schema change is left to the reload that its transaction waits for: {}",
              e.getMessage());
          return;
        }
        pause();
      }
    }
  }

  private static void pause() throws SQLException {
    try {
      Thread.sleep(LOCK_RETRY_PAUSE.toMillis());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new SQLTransientException("Interrupted while waiting for a lock", e);
    }
  }

  private void applyOnce(DdlSession session, SchemaChange change, SchemaEvent event)
      throws SQLException {
    ObjectStore store = new ObjectStore(session.connection(), stream);
    if (event.kind() == SchemaEvent.Kind.BEFORE_LOAD || !store.isInUse()) {
      Optional<String> obstacle =
          store
              .obstacle()
              .or(
                  () ->
                      event.kind().isWhole() || event.held()
                          ? Optional.empty()
                          : Optional.of("the target has never had the source's whole schema"));
      if (obstacle.isPresent()) {
        throw new CannotApplyException(
            change.unit(),
            " with schema.evolution=full: "
                + obstacle.get()
                + ". Use an empty database, run lockstep adopt, or set schema.evolution=basic. Then restart the task.");
      }
    }
    if (event.definitions().majorVersion() > Sql.majorVersion(session.connection())) {
      throw new CannotApplyException(
          change.unit(),
          " with schema.evolution=full: the source has PostgreSQL %s, whose definitions an older target may not understand. Upgrade the target, or set schema.evolution=basic. Then restart the task."
              .formatted(event.definitions().majorVersion()));
    }
    session.begin();
    if (event.kind().isWhole()) {
      store.takeAdopted();
    }
    new EventApplier(config, session, store, event).apply();
    session.end();
  }

  private static void setSequences(Connection connection, Map<String, String> values)
      throws SQLException {
    Sql.run(
        connection,
        """
        SELECT setval(seqrelid, last_value, is_called)
        FROM unnest(?::text[], ?::text[]) given(name, value), CAST(split_part(value, ' ', 1) AS int8) last_value, LATERAL (SELECT value LIKE '% t') called(is_called),
          LATERAL (SELECT * FROM pg_sequence WHERE seqrelid = to_regclass(name) OFFSET 0) s
        WHERE last_value BETWEEN seqmin AND seqmax AND has_sequence_privilege(seqrelid, 'UPDATE')""",
        values.keySet().toArray(String[]::new),
        values.values().toArray(String[]::new));
  }

  @Override
  public Map<KeyedTable, TableMapping> bind(Connection connection, List<TableChange> barriers)
      throws SQLException {
    return new TableBinder(config, connection, stream).bind(barriers);
  }

  @Override
  public void truncate(Connection connection, List<TableChange> truncates, TableMappings mappings)
      throws SQLException {
    List<TableChange> applied =
        truncates.stream().filter(change -> !mappings.of(change.table()).discards()).toList();
    if (!applied.isEmpty()) {
      BarrierApplier.attempt(
          applied.get(0),
          () ->
              TableTruncator.truncate(
                  connection,
                  applied.stream().map(change -> mappings.of(change.table()).target()).toList()));
    }
  }
}
