package io.lockstep.sink.database;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.scheduler.regroup.Checkpoint;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Collectors;
import org.apache.kafka.connect.errors.ConnectException;

/**
 * A task's hold on one stream in the target, over the control connection. One thread uses it at a
 * time.
 */
public final class ProgressStore {
  private record Claim(long epoch, ApplyProgress progress) {}

  private final Connection connection;
  private final String stream;
  private final Claim claim;
  private final Map<KafkaPartition, Long> saved = new HashMap<>();

  /**
   * Fences every earlier session of the stream. After this its progress moves only for this epoch.
   */
  public ProgressStore(Connection connection, String stream, String connector, TaskIdentity task)
      throws SQLException {
    this.connection = connection;
    this.stream = stream;
    SchemaMigrator.install(connection);
    try {
      claim =
          Sql.query(
                  connection,
                  "SELECT * FROM lockstep.claim(?, ?, ?, ?, ?)",
                  ProgressStore::claim,
                  stream,
                  connector,
                  task.task,
                  task.started,
                  task.starting)
              .get(0);
    } catch (SQLException e) {
      if (SqlErrors.state(e).equals(SqlErrors.TAKEN_OVER)) {
        throw new TakenOverException(
            stream,
            Sql.texts(connection, "SELECT connector FROM lockstep.streams WHERE name = ?", stream)
                .get(0));
      }
      throw e;
    }
    task.starting = false;
    if (Sql.holds(
        connection, "SELECT fenced_at IS NOT NULL FROM lockstep.streams WHERE name = ?", stream)) {
      throw new ConnectException(
          "Stream '"
              + stream
              + "' was fenced by a cutover, so that no late write on the old primary overwrites a newer one here."
              + " Take the connectors down with lockstep remove. To undo the cutover instead, set fenced_at to NULL in lockstep.streams, and restart the task.");
    }
    Sql.query(
            connection,
            "SELECT topic, partition, next_offset FROM lockstep.offsets WHERE name = ?",
            row -> Map.entry(new KafkaPartition(row.getString(1), row.getInt(2)), row.getLong(3)),
            stream)
        .forEach(offset -> saved.put(offset.getKey(), offset.getValue()));
  }

  private static Claim claim(ResultSet row) throws SQLException {
    StreamPosition position =
        new StreamPosition(Lsn.parse(row.getString("lsn")), row.getLong("step"));
    return new Claim(
        row.getLong("epoch"),
        new ApplyProgress(
            row.getLong("stream"), row.getLong("run"), position, row.getBoolean("loading")));
  }

  public String stream() {
    return stream;
  }

  public long epoch() {
    return claim.epoch();
  }

  /** Where the stream was when it was claimed. Ask before saving. */
  public Checkpoint start() {
    return new Checkpoint(claim.progress(), Map.copyOf(saved));
  }

  /** The control messages that were saved with the offsets. */
  public List<String> facts() throws SQLException {
    return Sql.texts(connection, "SELECT message FROM lockstep.facts WHERE name = ?", stream);
  }

  /** Saves offsets that the target has passed, with the messages that were read before them. */
  public void save(Map<KafkaPartition, Long> offsets, List<String> facts) throws SQLException {
    List<KafkaPartition> moved =
        offsets.keySet().stream()
            .filter(partition -> !Objects.equals(offsets.get(partition), saved.get(partition)))
            .toList();
    if (moved.isEmpty() && facts.isEmpty()) {
      return;
    }
    Sql.run(
        connection,
        """
        WITH mine AS (SELECT name FROM lockstep.progress WHERE name = ? AND epoch = ?),
        facts AS (INSERT INTO lockstep.facts SELECT name, unnest(?), unnest(?) FROM mine ON CONFLICT DO NOTHING)
        INSERT INTO lockstep.offsets SELECT name, unnest(?), unnest(?), unnest(?) FROM mine
        ON CONFLICT (name, topic, partition) DO UPDATE SET next_offset = excluded.next_offset
        """,
        stream,
        epoch(),
        facts.stream().mapToLong(ControlMessageCodec::digest).toArray(),
        facts.toArray(String[]::new),
        moved.stream().map(KafkaPartition::topic).toArray(String[]::new),
        moved.stream().mapToInt(KafkaPartition::number).toArray(),
        moved.stream().mapToLong(partition -> requireNonNull(offsets.get(partition))).toArray());
    saved.putAll(offsets);
  }

  /** For each backend that exists, a mark that changes unless it is waiting for its client. */
  public Map<Integer, String> activity(int[] backends) throws SQLException {
    return Sql.query(
            connection,
            "SELECT pid, concat(CASE wait_event_type WHEN 'Client' THEN state_change ELSE clock_timestamp() END) FROM pg_stat_activity WHERE pid = ANY (?)",
            row -> Map.entry(row.getInt(1), row.getString(2)),
            backends)
        .stream()
        .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue));
  }

  /** The backends that any but these are waiting for. */
  public List<Integer> blockers(int[] except) throws SQLException {
    return Sql.query(
        connection,
        "SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE NOT granted AND pid <> ALL (?)",
        row -> row.getInt(1),
        except);
  }

  /**
   * Makes a connector's streams read their topics from the start. Their progress stays, so nothing
   * is applied twice.
   */
  public static void forgetOffsets(Connection connection, String connector) throws SQLException {
    if (SchemaMigrator.installed(connection) > 0) {
      Sql.run(
          connection,
          "DELETE FROM lockstep.offsets WHERE name IN (SELECT name FROM lockstep.streams WHERE connector = ?)",
          connector);
    }
  }
}
