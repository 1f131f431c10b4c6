package io.lockstep.source.wal;

import static java.util.Objects.requireNonNullElse;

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
import java.sql.SQLTransientConnectionException;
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

  private final Connection connection;
  private final CopyDual copy;
  private final PGStream socket;
  private final int backend;
  private final int largestMessage;

  private ReplicationCopy(
      Connection connection, CopyDual copy, PGStream socket, int backend, int largestMessage) {
    this.largestMessage = largestMessage;
    this.connection = connection;
    this.copy = copy;
    this.socket = socket;
    this.backend = backend;
  }

  /** Starts a WAL sender on the slot, from an LSN, with logical messages or without. */
  static ReplicationCopy open(Sessions sessions, SourceConfig config, long lsn, boolean messages)
      throws SQLException {
    Connection connection = sessions.openReplication();
    try {
      int backend = Sql.backendPid(connection);
      if (config.walSenderSetup().isPresent()) {
        Sql.execute(connection, config.walSenderSetup().get());
      }
      String start =
          "START_REPLICATION SLOT %s LOGICAL %s (%s, messages '%s', publication_names %s)"
              .formatted(
                  QualifiedName.quote(config.slot()),
                  Lsn.format(lsn),
                  config.pgoutputOptions(),
                  messages,
                  Sql.literal(QualifiedName.quote(config.publication())));
      return new ReplicationCopy(
          connection,
          connection.unwrap(PGConnection.class).getCopyAPI().copyDual(start),
          socketOf(connection),
          backend,
          config.largestMessage());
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
      return length <= largestMessage ? socket.receive(length) : receiveLarge(length);
    } catch (IOException e) {
      throw lost(e);
    }
  }

  /**
   * Blocks until a message has come. The server answers each report, so that is within about a
   * second.
   */
  void await() throws SQLException {
    try {
      socket.peekChar();
    } catch (IOException e) {
      throw lost(e);
    }
  }

  private static SQLException lost(IOException e) {
    return new SQLTransientConnectionException(
        "The replication connection failed: "
            + requireNonNullElse(e.getMessage(), "the server closed it"),
        e);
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

  /** Closes the connection cleanly, so that the server logs no lost standby. */
  void end() throws SQLException {
    connection.close();
  }

  @Override
  public void close() {
    Sessions.abort(connection);
  }
}
