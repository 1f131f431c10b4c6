package io.lockstep.postgres.state;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.jdbc.BoundStatement;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.StreamPosition;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;

/**
 * One task's ownership of a stream: the progress row, the Kafka offsets and the stream metadata in
 * the target. It uses the control connection, one thread at a time; the statements that it returns
 * run on the workers'.
 */
public final class ProgressStore {
  private final Connection connection;
  private final String stream;
  private final long sinkEpoch;
  private final ApplyProgress start;
  private final Map<KafkaPartition, Long> saved = new HashMap<>();

  private ProgressStore(Connection connection, String stream, long sinkEpoch, ApplyProgress start) {
    this.connection = connection;
    this.stream = stream;
    this.sinkEpoch = sinkEpoch;
    this.start = start;
  }

  /**
   * Migrates the schema, ends the stream's other sessions and raises the sink epoch, so that only
   * this store's statements can move the progress.
   *
   * @throws StreamStateException if a later task has the stream, or a cutover has fenced it
   */
  public static ProgressStore acquire(
      Connection connection, String stream, String connector, TaskIdentity task)
      throws SQLException {
    SchemaMigrator.install(connection);
    ProgressStore store;
    try {
      store =
          Sql.query(
                  connection,
                  "SELECT * FROM lockstep.claim(?, ?, ?, ?, ?)",
                  row -> new ProgressStore(connection, stream, row.getLong("epoch"), progress(row)),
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
            Sql.text(connection, "SELECT connector FROM lockstep.streams WHERE name = ?", stream));
      }
      throw e;
    }
    task.starting = false;
    if (Status.isFenced(connection, stream)) {
      throw new StreamStateException(
          "Stream '"
              + stream
              + "' was fenced by a cutover, so that no late write on the old primary overwrites a newer one here."
              + " Take the connectors down with lockstep remove. To undo the cutover instead, set fenced_at to NULL in lockstep.streams, and restart the task.");
    }
    store.saved.putAll(
        Sql.map(
            connection,
            "SELECT topic, partition, next_offset FROM lockstep.offsets WHERE name = ?",
            row -> new KafkaPartition(row.getString(1), row.getInt(2)),
            row -> row.getLong(3),
            stream));
    return store;
  }

  static ApplyProgress progress(ResultSet row) throws SQLException {
    StreamPosition position =
        new StreamPosition(Lsn.parse(row.getString("lsn")), row.getLong("step"));
    return new ApplyProgress(
        row.getLong("stream"), row.getLong("run"), position, row.getBoolean("loading"));
  }

  public Connection connection() {
    return connection;
  }

  public String stream() {
    return stream;
  }

  /** Where the target was when the stream was acquired. */
  public ApplyProgress start() {
    return start;
  }

  public Map<KafkaPartition, Long> savedOffsets() {
    return Map.copyOf(saved);
  }

  /**
   * Whether the load of this {@code join.name} has ended here. It records its start and its end.
   */
  public boolean hasJoined(String join) throws SQLException {
    String lsn = Lsn.format(start.position().lsn());
    updateIfOwner(
        "UPDATE lockstep.streams t SET join_name = ?, join_from = ? WHERE join_name IS DISTINCT FROM ?",
        join,
        lsn,
        join);
    if (start.generation() == ApplyProgress.ANY_GENERATION) {
      updateIfOwner("UPDATE lockstep.streams t SET join_from = NULL WHERE join_from <> ?", lsn);
    }
    return Sql.anyTrue(
        connection, "SELECT join_from IS NULL FROM lockstep.streams WHERE name = ?", stream);
  }

  /** The control messages that were saved with the offsets, as JSON. */
  public List<String> savedMetadata() throws SQLException {
    return Sql.texts(connection, "SELECT message FROM lockstep.facts WHERE name = ?", stream);
  }

  /**
   * The statement that waits for the predecessor's commit lock and moves the progress. It raises
   * unless the progress is at {@code from}, under this sink epoch.
   */
  public BoundStatement takeTurn(
      long predecessorLock,
      ApplyProgress from,
      ApplyProgress to,
      long micros,
      int transactions,
      long rows) {
    return BoundStatement.of(
        "SELECT lockstep.take_turn(?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        predecessorLock,
        stream,
        sinkEpoch,
        from.generation(),
        Lsn.format(from.position().lsn()),
        from.position().sequence(),
        to.generation(),
        to.epoch(),
        Lsn.format(to.position().lsn()),
        to.position().sequence(),
        to.loading(),
        micros,
        transactions,
        rows);
  }

  /** The statement that counts a later batch of a transaction that has taken its turn. */
  public BoundStatement count(int transactions, long rows) {
    return BoundStatement.of(
        "UPDATE lockstep.progress SET transactions = transactions + ?, changes = changes + ? WHERE name = ?",
        transactions,
        rows,
        stream);
  }

  /**
   * Runs an UPDATE of the stream's row in a table {@code t}, unless a later sink epoch has begun.
   * The SQL must end with a WHERE condition.
   */
  void updateIfOwner(String sql, Object... parameters) throws SQLException {
    Sql.run(
        connection,
        sql
            + " AND name = ? AND EXISTS (SELECT FROM lockstep.progress p WHERE p.name = t.name AND epoch = ?)",
        Stream.concat(Arrays.stream(parameters), Stream.of(stream, sinkEpoch)).toArray());
  }

  /**
   * Saves offsets that the target has passed, with the control messages that were read before them.
   */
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
        sinkEpoch,
        facts.stream().mapToLong(ControlMessageCodec::digest).toArray(),
        facts.toArray(String[]::new),
        moved.stream().map(KafkaPartition::topic).toArray(String[]::new),
        moved.stream().mapToInt(KafkaPartition::number).toArray(),
        moved.stream().mapToLong(partition -> requireNonNull(offsets.get(partition))).toArray());
    saved.putAll(offsets);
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
