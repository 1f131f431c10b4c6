package io.lockstep.source.postgres;

import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.Name;
import io.lockstep.source.config.SourceConfig;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyDual;

/**
 * The slot's stream. One thread reads it. Another answers the server once a second, so that the
 * server keeps the connection while the reader waits for Kafka or copies a table.
 */
public final class WalStream implements AutoCloseable {
  private static final long QUIET_NANOS = TimeUnit.MILLISECONDS.toNanos(200);
  private static final long SHORT_NAP_NANOS = TimeUnit.MICROSECONDS.toNanos(500);
  private static final long LONG_NAP_NANOS = TimeUnit.MILLISECONDS.toNanos(8);

  /** More messages than this between two naps mean a backlog. */
  private static final int BURST = 48;

  private final Connection connection;
  private final CopyDual copy;
  private final LongSupplier confirmed;
  private final Thread ticker = new Thread(this::tick, "lockstep-source-status");
  private volatile long received;
  private volatile @Nullable SQLException failure;
  private boolean inProgress;
  private int sinceNap;
  private boolean waiting;
  private long waitingSince;

  /** Streams the commits from {@code lsn} on, and moves the slot to {@code confirmed}. */
  public WalStream(Sessions sessions, SourceConfig config, long lsn, LongSupplier confirmed)
      throws SQLException {
    this.confirmed = confirmed;
    this.connection = sessions.openReplication();
    try {
      if (config.streamsInProgress()) {
        // What the server still holds at the commit is the lag, so its default of 64 MB is too
        // much.
        Sql.execute(
            connection,
            "SELECT set_config(name, '4MB', false) FROM pg_settings WHERE name = 'logical_decoding_work_mem' AND source = 'default'");
      }
      copy =
          connection
              .unwrap(PGConnection.class)
              .getCopyAPI()
              .copyDual(
                  "START_REPLICATION SLOT "
                      + Name.quote(config.slot())
                      + " LOGICAL "
                      + Lsn.format(lsn)
                      + (config.streamsInProgress()
                          ? " (proto_version '2', streaming 'on'"
                          : " (proto_version '1'")
                      + ", messages 'true', publication_names "
                      + Sql.literal(Name.quote(config.publication()))
                      + ")");
    } catch (SQLException e) {
      connection.close();
      throw e;
    }
    ticker.setDaemon(true);
    ticker.start();
  }

  /**
   * The next message, or null if none has come. The call after a null first waits a few
   * milliseconds at most.
   */
  public @Nullable WalMessage read() throws SQLException {
    if (waiting) {
      nap();
    }
    return poll();
  }

  /** The next message, or at once null if none has come. */
  public @Nullable WalMessage poll() throws SQLException {
    byte[] bytes = copy.readFromCopy(false);
    if (bytes == null) {
      waitForServer();
      return null;
    }
    waiting = false;
    sinceNap++;
    ByteBuffer in = ByteBuffer.wrap(bytes);
    boolean isData = in.get() == 'w';
    long lsn = in.getLong();
    if (isData) {
      WalMessage message =
          inProgress
              ? PgOutput.parseStreamed(lsn, in.position(25))
              : PgOutput.parse(lsn, in.position(25));
      inProgress =
          inProgress
              ? !(message instanceof WalMessage.StreamStop)
              : message instanceof WalMessage.StreamStart;
      return message;
    }
    received = lsn;
    if (in.get(17) != 0) {
      // With no flush position in the answer, a server that is shutting down need not wait for us.
      sendStatus(0, false);
    }
    return new WalMessage.KeepAlive(lsn);
  }

  private void waitForServer() throws SQLException {
    SQLException failed = failure;
    if (failed != null) {
      throw failed;
    }
    if (!waiting) {
      waiting = true;
      waitingSince = System.nanoTime();
    }
    long silence = System.nanoTime() - waitingSince;
    if (!copy.isActive() || silence > TimeUnit.MILLISECONDS.toNanos(Sessions.SILENCE_MILLIS)) {
      throw new SQLException(
          "The source ended the replication stream, or stopped answering", "08006");
    }
  }

  /**
   * The server sends each message on its own. A reader that slept on the socket would be woken for
   * each, and would hand Kafka small batches; so in a backlog it lets them gather.
   */
  private void nap() {
    boolean quiet = System.nanoTime() - waitingSince > QUIET_NANOS;
    LockSupport.parkNanos(
        sinceNap > BURST ? LONG_NAP_NANOS : quiet ? LONG_NAP_NANOS / 2 : SHORT_NAP_NANOS);
    sinceNap = 0;
  }

  private void tick() {
    try {
      while (true) {
        sendStatus(confirmed.getAsLong(), true);
        Thread.sleep(1000);
      }
    } catch (SQLException e) {
      failure = e;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private synchronized void sendStatus(long flushed, boolean wantsAnswer) throws SQLException {
    byte[] status = new byte[34];
    ByteBuffer.wrap(status)
        .put((byte) 'r')
        .putLong(received)
        .putLong(flushed)
        .putLong(flushed)
        .putLong(System.currentTimeMillis() * 1000 - PgOutput.EPOCH_MICROS)
        .put((byte) (wantsAnswer ? 1 : 0));
    copy.writeToCopy(status, 0, status.length);
    copy.flushCopy();
  }

  @Override
  public void close() throws SQLException {
    ticker.interrupt();
    connection.abort(Runnable::run);
  }
}
