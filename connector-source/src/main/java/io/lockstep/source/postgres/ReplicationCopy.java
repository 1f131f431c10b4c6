package io.lockstep.source.postgres;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import java.io.IOException;
import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyDual;
import org.postgresql.core.BaseConnection;
import org.postgresql.core.PGStream;
import org.postgresql.core.QueryExecutorBase;

/**
 * One WAL sender's COPY stream. One thread reads it, and one at a time writes.
 *
 * <p>It reads data messages from the driver's socket itself. The driver would hold each whole, and
 * any role can put a logical message of a gigabyte in the WAL.
 */
final class ReplicationCopy implements AutoCloseable {
  /** Where pgoutput's own message begins, after the kind, two LSNs and a time. */
  static final int HEADER_BYTES = 25;

  /** No logical message of ours is longer. */
  private static final int MOST_EMITTED_BYTES = 2 << 20;

  private final Connection connection;
  private final CopyDual copy;
  private final PGStream socket;
  private final int backend;

  ReplicationCopy(Sessions connections, SourceConfig config, long lsn, boolean messages)
      throws SQLException {
    connection = connections.openReplication();
    try {
      backend = Sql.backendPid(connection);
      if (config.streamsInProgress()) {
        // What the server still holds at the commit is the lag, so its default of 64 MB is too
        // much.
        Sql.execute(
            connection,
            "SELECT set_config(name, '4MB', false) FROM pg_settings WHERE name = 'logical_decoding_work_mem' AND source = 'default'");
      }
      socket = socketOf(connection);
      copy =
          connection
              .unwrap(PGConnection.class)
              .getCopyAPI()
              .copyDual(
                  "START_REPLICATION SLOT "
                      + QualifiedName.quote(config.slot())
                      + " LOGICAL "
                      + Lsn.format(lsn)
                      + (config.streamsInProgress()
                          ? " (proto_version '2', streaming 'on'"
                          : " (proto_version '1'")
                      + ", messages '"
                      + messages
                      + "', publication_names "
                      + Sql.literal(QualifiedName.quote(config.publication()))
                      + ")");
    } catch (SQLException e) {
      connection.close();
      throw e;
    }
  }

  private static PGStream socketOf(Connection connection) throws SQLException {
    try {
      Field field = QueryExecutorBase.class.getDeclaredField("pgStream");
      field.setAccessible(true);
      return (PGStream) field.get(connection.unwrap(BaseConnection.class).getQueryExecutor());
    } catch (ReflectiveOperationException e) {
      throw new IllegalStateException(
          "The plugin's folder has another PgJDBC than its archive had", e);
    }
  }

  int backend() {
    return backend;
  }

  boolean isActive() {
    return copy.isActive();
  }

  /**
   * The next message, or at once null if none has come. An oversized logical message is passed
   * over.
   */
  byte @Nullable [] poll() throws SQLException {
    try {
      if (!socket.hasMessagePending()) {
        return null;
      }
      if (socket.peekChar() != 'd') {
        return copy.readFromCopy(false);
      }
      socket.receiveChar();
      int length = socket.receiveInteger4() - Integer.BYTES;
      return length <= MOST_EMITTED_BYTES ? socket.receive(length) : receiveLarge(length);
    } catch (IOException e) {
      throw new SQLException("The replication connection failed: " + e.getMessage(), "08006", e);
    }
  }

  private byte @Nullable [] receiveLarge(int length) throws IOException {
    byte[] head = socket.receive(HEADER_BYTES + 1);
    if (head[HEADER_BYTES] != 'M') {
      byte[] whole = Arrays.copyOf(head, length);
      socket.receive(whole, head.length, length - head.length);
      return whole;
    }
    // The driver's own skip never returns once the server has closed the connection.
    byte[] waste = new byte[1 << 16];
    for (int left = length - head.length; left > 0; left -= waste.length) {
      socket.receive(waste, 0, Math.min(left, waste.length));
    }
    return null;
  }

  /** Sends a standby status update for each of these flush positions, together. */
  void report(long received, boolean wantsAnswer, long... flushed) throws SQLException {
    for (long position : flushed) {
      byte[] status = new byte[34];
      ByteBuffer.wrap(status)
          .put((byte) 'r')
          .putLong(received)
          .putLong(position)
          .putLong(position)
          .putLong(System.currentTimeMillis() * 1000 - PgOutputDecoder.EPOCH_MICROS)
          .put((byte) (wantsAnswer ? 1 : 0));
      copy.writeToCopy(status, 0, status.length);
    }
    copy.flushCopy();
  }

  /** Says goodbye, so that the server logs no lost standby. */
  void end() throws SQLException {
    connection.close();
  }

  @Override
  public void close() throws SQLException {
    connection.abort(Runnable::run);
  }
}
