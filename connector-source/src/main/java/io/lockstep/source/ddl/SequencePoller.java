package io.lockstep.source.ddl;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.SourceServer;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Polls the sequences' values, which the WAL stream does not have. */
final class SequencePoller {
  private static final Duration LEAST_INTERVAL = Duration.ofSeconds(2);
  private static final Duration MOST_INTERVAL = Duration.ofSeconds(30);

  /** The wait between polls is this many times as long as the last poll took. */
  private static final int DUTY = 50;

  /** Each sequence that a statement reads takes an entry of the server's lock table. */
  private static final int AT_ONCE = 100;

  private final Connection connection;
  private final Clock clock;
  private final Clock.Timer timer;
  private final Map<String, String> sent = new HashMap<>();

  /** The values that changed, at a moment before the WAL passed {@code polledAt}. */
  private final Map<String, String> polled = new HashMap<>();

  private long polledAt;

  SequencePoller(Connection connection, Clock clock) {
    this.connection = connection;
    this.clock = clock;
    this.timer = clock.timer();
  }

  /** Has the values of these sequences sent again, as a sink may have created or restarted them. */
  void forget(Definitions definitions) {
    definitions.all().stream()
        .filter(object -> object.has("sequence"))
        .forEach(object -> sent.remove(object.get("sequence")));
  }

  /** The values to send now, by name. The stream must first come to where those names hold. */
  Map<String, String> poll(long reached) throws SQLException {
    if (polled.isEmpty() && timer.isDue()) {
      long began = clock.nanos().getAsLong();
      read();
      polledAt = new SourceServer(connection).walEnd();
      timer.restartAfter(began, DUTY, LEAST_INTERVAL, MOST_INTERVAL);
    }
    if (polled.isEmpty() || reached < polledAt) {
      return Map.of();
    }
    Map<String, String> values = Map.copyOf(polled);
    sent.putAll(values);
    polled.clear();
    return values;
  }

  private void read() throws SQLException {
    List<String> queries =
        Sql.texts(
            connection,
            """
            SELECT format('SELECT %L, concat_ws('' '', last_value, is_called) FROM %s', c.oid::regclass, c.oid::regclass)
            FROM pg_sequence JOIN pg_class c ON c.oid = seqrelid JOIN pg_namespace n ON n.oid = relnamespace
            WHERE relpersistence <> 't' AND nspname <> 'lockstep' AND has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')
              AND c.oid NOT IN (SELECT relation FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND locktype = 'relation')""");
    if (sent.size() > 2 * queries.size()) {
      // Most are of dropped sequences.
      sent.clear();
    }
    for (int from = 0; from < queries.size(); from += AT_ONCE) {
      try (Statement statement = connection.createStatement()) {
        statement.setEscapeProcessing(false);
        statement.execute(
            "SELECT set_config('lock_timeout', '100ms', true); "
                + String.join(
                    " UNION ALL ",
                    queries.subList(from, Math.min(queries.size(), from + AT_ONCE))));
        statement.getMoreResults();
        for (ResultSet row = statement.getResultSet(); row.next(); ) {
          if (!row.getString(2).equals(sent.get(row.getString(1)))) {
            polled.put(row.getString(1), row.getString(2));
          }
        }
      } catch (SQLException e) {
        // DDL has just locked, renamed or dropped one. The next poll has the others.
        if (!SqlErrors.state(e).matches("55P03|40P01|42...|3F000")) {
          throw e;
        }
      }
    }
  }
}
