package io.lockstep.source.wal;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Iterator;
import java.util.List;
import java.util.concurrent.ArrayBlockingQueue;
import java.util.concurrent.BlockingQueue;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads a backlog with queries on a temporary copy of the slot. A WAL sender makes a system call
 * for each message, and a query fills its buffers first. A thread of its own runs the next query
 * while the capture thread sends what the last one gave.
 *
 * <p>A query gives no row before it has decoded them all. So after nearly any failure a WAL sender
 * can go on from {@link #position}.
 */
final class BulkReader implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(BulkReader.class);
  private static final int BATCH_BYTES = 256 << 10;
  private static final int MESSAGE_OVERHEAD_BYTES = 24;
  private static final int QUEUED_BATCHES = 96;
  private static final int QUERY_TIMEOUT_MILLIS = 600_000;

  // Binary COPY: a header comes before the first row, and a row has its count of fields and each
  // one's length.
  private static final int COPY_HEADER_BYTES = 19;
  private static final int LSN_AT = Short.BYTES + Integer.BYTES;
  private static final int MESSAGE_AT = LSN_AT + Long.BYTES + Integer.BYTES;

  /** Leaves out oversized logical messages, as the stream does. */
  private static final String PIECE =
      """
      COPY (SELECT lsn, data FROM pg_logical_slot_get_binary_changes(%s, '%s', NULL, 'proto_version', '1', 'messages', 'true', 'publication_names', %s)
      WHERE length(data) <= %s OR get_byte(data, 0) <> ascii('M')) TO STDOUT (FORMAT binary)""";

  /** Rows of COPY; and if {@code reached} is not 0, the end of a piece. */
  private record Batch(List<byte[]> rows, long reached) {}

  private final SourceConfig config;
  private final Sessions sessions;
  private final long from;
  private final BlockingQueue<Batch> queue = new ArrayBlockingQueue<>(QUEUED_BATCHES);
  private final Thread thread = new Thread(this::run, "lockstep-source-bulk");
  private volatile boolean ended;
  private volatile @Nullable SQLException failure;

  // Only the capture thread touches these.
  private Iterator<byte[]> rows = Collections.emptyIterator();
  private long pieceEnd;
  private long position;
  private boolean insidePiece;

  /** A reader of the commits from an LSN on, which the slot has not passed. */
  BulkReader(SourceConfig config, long from) {
    this.config = config;
    this.sessions = config.sessions();
    this.from = from;
    this.position = from;
  }

  /**
   * The name of the temporary slot. It is always the same, so that a task can end one that a frozen
   * worker has left.
   */
  static String slotName(SourceConfig config) {
    return "lockstep_backlog_" + Long.toHexString(ControlMessageCodec.digest(config.slot()));
  }

  void start() {
    thread.setDaemon(true);
    thread.start();
  }

  /** The next message, or at once null. Each piece ends with a keepalive. */
  @Nullable WalMessage poll() {
    while (!rows.hasNext()) {
      if (pieceEnd != 0) {
        position = pieceEnd;
        pieceEnd = 0;
        insidePiece = false;
        return new WalMessage.KeepAlive(position);
      }
      Batch batch = queue.poll();
      if (batch == null) {
        return null;
      }
      rows = batch.rows().iterator();
      pieceEnd = batch.reached();
      insidePiece = true;
    }
    ByteBuffer row = ByteBuffer.wrap(rows.next());
    return PgOutputDecoder.parse(row.getLong(LSN_AT), row.position(MESSAGE_AT));
  }

  /** Where the last whole piece ended. */
  long position() {
    return position;
  }

  /**
   * After {@link #poll} has given null: whether it will give no more.
   *
   * @throws SQLException if a piece broke off, perhaps inside a transaction
   */
  boolean isFinished() throws SQLException {
    if (!ended || !queue.isEmpty()) {
      return false;
    }
    if (insidePiece) {
      throw new SQLTransientConnectionException(
          "A query on the backlog broke off: " + failure, failure);
    }
    return true;
  }

  private void run() {
    try (Connection connection = sessions.open()) {
      connection.setNetworkTimeout(Runnable::run, QUERY_TIMEOUT_MILLIS);
      if (copySlot(connection)) {
        readPieces(connection);
      }
    } catch (SQLException e) {
      failure = e;
      if (!Thread.currentThread().isInterrupted()) {
        LOG.info(
            "The rest of the backlog is streamed, since a query on it failed: {}", e.getMessage());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } finally {
      ended = true;
    }
  }

  /**
   * Copies the slot, unless that would take the server's last free one, or commits wait for this
   * connector.
   */
  private boolean copySlot(Connection connection) throws SQLException {
    if (new ReplicationSlot(config, connection).free() < 2
        || SynchronousStandby.read(connection) == SynchronousStandby.NAMED) {
      return false;
    }
    // Values can be far longer as text than in the WAL, so the server keeps a limit of its own if
    // this role may set one.
    Sql.execute(
        connection,
        """
        SELECT set_config(name, '4GB', false) FROM pg_settings
        WHERE name = 'temp_file_limit' AND setting = '-1' AND current_setting('is_superuser')::bool""");
    Sql.run(
        connection,
        "SELECT pg_copy_logical_replication_slot(?::name, ?::name, true)",
        config.slot(),
        slotName(config));
    // This fails if the slot is past the start.
    Sql.run(
        connection,
        "SELECT pg_replication_slot_advance(?::name, ?::pg_lsn)",
        slotName(config),
        Lsn.format(from));
    return true;
  }

  private void readPieces(Connection connection) throws SQLException, InterruptedException {
    BulkPieces pieces = new BulkPieces(config.leastBulkBytes());
    ReplicationSlot slot = new ReplicationSlot(config, connection);
    long reached = from;
    boolean small = false;
    while (true) {
      long end =
          pieces.next(slotLsn(connection, "restart_lsn"), reached, slot.readableEnd(), small);
      if (end == 0) {
        break;
      }
      long spilled = spilledBytes(connection);
      readPiece(connection, end);
      // PostgreSQL 14 reports its statistics late.
      small = Sql.majorVersion(connection) >= 15 && spilledBytes(connection) == spilled;
      reached = slotLsn(connection, "confirmed_flush_lsn");
      queue.put(new Batch(List.of(), reached));
    }
    if (reached != from) {
      LOG.info(
          "Read the backlog of slot {} in bulk, from {} to {}",
          config.slot(),
          Lsn.format(from),
          Lsn.format(reached));
    }
  }

  /** Grows with each query that meets a transaction past {@code logical_decoding_work_mem}. */
  private long spilledBytes(Connection connection) throws SQLException {
    return Sql.number(
        connection,
        "SELECT coalesce(sum(spill_bytes), 0) FROM pg_stat_replication_slots WHERE slot_name = ?",
        slotName(config));
  }

  private long slotLsn(Connection connection, String column) throws SQLException {
    return Lsn.parse(
        Sql.text(
            connection,
            "SELECT coalesce(" + column + ", '0/0') FROM pg_replication_slots WHERE slot_name = ?",
            slotName(config)));
  }

  private void readPiece(Connection connection, long end)
      throws SQLException, InterruptedException {
    CopyOut copy =
        connection
            .unwrap(PGConnection.class)
            .getCopyAPI()
            .copyOut(
                PIECE.formatted(
                    Sql.literal(slotName(config)),
                    Lsn.format(end),
                    Sql.literal(QualifiedName.quote(config.publication())),
                    config.largestMessage()));
    List<byte[]> batch = new ArrayList<>();
    long bytes = 0;
    byte[] first = copy.readFromCopy();
    for (byte[] row = Arrays.copyOfRange(first, COPY_HEADER_BYTES, first.length);
        row != null;
        row = copy.readFromCopy()) {
      // The trailer is shorter than any row.
      if (row.length > MESSAGE_AT) {
        batch.add(row);
        bytes += row.length + MESSAGE_OVERHEAD_BYTES;
      }
      if (bytes >= BATCH_BYTES) {
        queue.put(new Batch(batch, 0));
        // A batch with a long row takes as many places as it has bytes for.
        for (long more = Math.min(QUEUED_BATCHES, bytes / BATCH_BYTES - 1); more > 0; more--) {
          queue.put(new Batch(List.of(), 0));
        }
        batch = new ArrayList<>();
        bytes = 0;
      }
    }
    queue.put(new Batch(batch, 0));
  }

  @Override
  public void close() {
    thread.interrupt();
    sessions.close();
  }
}
