package io.lockstep.source.wal;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.catalog.FailoverSlots;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.source.config.SourceConfig;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientConnectionException;
import java.sql.SQLTransientException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/**
 * The slot's stream. One thread reads it. Another answers the server once a second, so that the
 * server keeps the connection while the reader waits for Kafka or copies a table.
 *
 * <p>That thread also has an ordinary session. A server that shuts down ends those first and then
 * waits for its WAL senders, so when the session ends, the stream is cut.
 *
 * <p>The server never makes a WAL sender with no flush position its synchronous standby. So unless
 * synchronous_standby_names names this connector, each flush position that moves the slot is
 * followed at once by a report of 0. Under a wildcard even that moment could delay a commit, so
 * there the slot moves only in {@link #restartAt}.
 *
 * <p>A long backlog comes from a {@link BulkReader}. The WAL sender goes unread meanwhile, and only
 * holds the slot.
 */
public final class WalStream implements AutoCloseable {
  private static final long QUIET_NANOS = TimeUnit.MILLISECONDS.toNanos(200);
  private static final long SHORT_NAP_NANOS = TimeUnit.MICROSECONDS.toNanos(500);
  private static final long LONG_NAP_NANOS = TimeUnit.MILLISECONDS.toNanos(8);
  private static final long LEAST_ADVANCE_NANOS = TimeUnit.SECONDS.toNanos(10);

  /** The wait between slot advances is at least this many times as long as the last one took. */
  private static final int ADVANCE_DUTY = 50;

  /** More messages than this between two naps mean a backlog. */
  private static final int BURST = 48;

  /**
   * A backlog is read in bulk once the WAL sender has been behind and sending for so many seconds.
   */
  private static final int BEHIND_SECONDS = 3;

  /** How long it streams after a bulk read, which may have ended for a reason that lasts. */
  private static final long BULK_PAUSE_NANOS = TimeUnit.SECONDS.toNanos(30);

  private final Sessions sessions;
  private final SourceConfig config;
  private final Connection session;
  private final ReplicationSlot slot;
  private final long omitMessagesUntil;
  private final LongSupplier confirmed;
  private final Thread ticker = new Thread(this::tick, "lockstep-source-status");
  private volatile ReplicationCopy copy;
  private volatile SynchronousStandby standby = SynchronousStandby.NO;
  private volatile List<String> failoverObstacles = List.of();
  private volatile long received;
  private volatile long moved;
  private volatile long lastCommit;
  private volatile int secondsBehind;
  private volatile @Nullable BulkReader bulk;
  private volatile @Nullable SQLException failure;

  // Only the reader touches these.
  private long start;
  private long nextAdvance = System.nanoTime() + LEAST_ADVANCE_NANOS;
  private long nextBulk = System.nanoTime();

  /** During a bulk read: the LSN from which the WAL sender's unread messages go on. */
  private long streamed;

  private boolean inProgress;
  private int sinceNap;
  private boolean waiting;
  private long waitingSince;

  private WalStream(
      Sessions sessions,
      SourceConfig config,
      Connection session,
      ReplicationCopy copy,
      long start,
      long omitMessagesUntil,
      LongSupplier confirmed) {
    this.sessions = sessions;
    this.config = config;
    this.session = session;
    this.slot = new ReplicationSlot(config, session);
    this.copy = copy;
    this.start = start;
    this.omitMessagesUntil = omitMessagesUntil;
    this.confirmed = confirmed;
  }

  /**
   * Streams the commits from {@code lsn} on, and moves the slot to {@code confirmed}. Logical
   * messages are left out until a restart at {@code omitMessagesUntil} or later.
   */
  public static WalStream open(
      Sessions sessions,
      SourceConfig config,
      long lsn,
      long omitMessagesUntil,
      LongSupplier confirmed)
      throws SQLException {
    Connection session = sessions.open();
    try {
      WalStream stream =
          new WalStream(
              sessions,
              config,
              session,
              connect(sessions, config, session, lsn, lsn >= omitMessagesUntil),
              lsn,
              omitMessagesUntil,
              confirmed);
      return stream.start();
    } catch (SQLException | RuntimeException e) {
      session.close();
      throw e;
    }
  }

  private WalStream start() throws SQLException {
    try {
      slot.endBulkSession();
      if (slot.hasBacklogAfter(start)) {
        beginBulk(start);
      }
    } catch (SQLException e) {
      close();
      throw e;
    }
    ticker.setDaemon(true);
    ticker.start();
    return this;
  }

  private static ReplicationCopy connect(
      Sessions sessions, SourceConfig config, Connection session, long lsn, boolean messages)
      throws SQLException {
    ReplicationCopy opened = ReplicationCopy.open(sessions, config, lsn, messages);
    try {
      // Fail if the slot is past lsn, as the server would silently start there instead. Nothing
      // else can move the slot now that it is held.
      if (new ReplicationSlot(config, session).find().orElseThrow().confirmed() > lsn) {
        throw new SQLTransientException(
            "Slot " + config.slot() + " moved while the stream was starting");
      }
      return opened;
    } catch (SQLException e) {
      opened.close();
      throw e;
    }
  }

  /**
   * Whether it is time for a restart: to have logical messages again, or because only that can move
   * the slot. The stream has come to {@code reached}.
   */
  public boolean isRestartDue(long reached) {
    return (start < omitMessagesUntil && reached >= omitMessagesUntil)
        || (standby == SynchronousStandby.WILDCARD
            && bulk == null
            && reached > start
            && System.nanoTime() - nextAdvance >= 0
            && confirmed.getAsLong() > moved);
  }

  /** Goes on from an LSN with a new WAL sender, and moves the slot in between. */
  public synchronized void restartAt(long lsn) throws SQLException, InterruptedException {
    endBulk();
    reconnect(lsn);
  }

  /** Moves the slot, and starts a WAL sender at an LSN, or for 0 at the slot. */
  private synchronized void reconnect(long lsn) throws SQLException, InterruptedException {
    copy.end();
    long began = System.nanoTime();
    moved = confirmed.getAsLong();
    slot.awaitRelease(Duration.ofSeconds(5));
    slot.advance(moved);
    nextAdvance =
        System.nanoTime()
            + Math.max(LEAST_ADVANCE_NANOS, ADVANCE_DUTY * (System.nanoTime() - began));
    inProgress = false;
    waiting = false;
    start = lsn == 0 ? moved : lsn;
    copy = connect(sessions, config, session, start, start >= omitMessagesUntil);
  }

  /**
   * The next message, or null if none has come. The call after a null first waits a few
   * milliseconds at most.
   */
  public @Nullable WalMessage read() throws SQLException, InterruptedException {
    if (waiting) {
      nap();
    }
    return poll();
  }

  /**
   * Like {@link #read}, but blocks on the socket in place of sleeping, for a reader that few
   * messages keep waiting.
   */
  public @Nullable WalMessage take() throws SQLException, InterruptedException {
    if (waiting) {
      copy.await();
    }
    return poll();
  }

  /** The next message, or at once null if none has come. */
  public @Nullable WalMessage poll() throws SQLException, InterruptedException {
    BulkReader reader = bulk;
    WalMessage message = reader == null ? pollWalSender() : poll(reader);
    if (reader == null && message instanceof WalMessage.Commit commit) {
      lastCommit = commit.endLsn();
      if (secondsBehind >= BEHIND_SECONDS && System.nanoTime() - nextBulk >= 0) {
        beginBulk(commit.endLsn());
      }
    }
    return message;
  }

  private void beginBulk(long lsn) {
    if (start >= omitMessagesUntil) {
      BulkReader reader = new BulkReader(config, lsn);
      streamed = lsn;
      bulk = reader;
      reader.start();
    }
  }

  private @Nullable WalMessage poll(BulkReader reader) throws SQLException, InterruptedException {
    WalMessage message = reader.poll();
    if (message == null && reader.isFinished()) {
      endBulk();
      if (reader.position() != streamed) {
        reconnect(reader.position());
      }
    } else if (message == null) {
      waitForServer();
    } else {
      waiting = false;
      if (message instanceof WalMessage.KeepAlive
          && System.nanoTime() - nextAdvance >= 0
          && confirmed.getAsLong() > streamed) {
        // Only an advance frees WAL, since the WAL sender does not get to where the slot is
        // confirmed. The new one starts at the slot, so that it soon fills its socket and rests.
        reconnect(0);
        streamed = start;
        nextAdvance = System.nanoTime() + LEAST_ADVANCE_NANOS;
      }
    }
    return message;
  }

  private void endBulk() {
    BulkReader reader = bulk;
    if (reader != null) {
      reader.close();
      bulk = null;
      nextBulk = System.nanoTime() + BULK_PAUSE_NANOS;
    }
  }

  private @Nullable WalMessage pollWalSender() throws SQLException {
    byte[] bytes;
    try {
      bytes = copy.poll();
    } catch (SQLException e) {
      throw e instanceof SQLTransientConnectionException || SqlErrors.state(e).startsWith("08")
          ? requireNonNullElse(failure, e)
          : UndecodableException.orSame(e, start >= omitMessagesUntil);
    }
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
      in.position(ReplicationCopy.HEADER_BYTES);
      WalMessage message =
          inProgress ? PgOutputDecoder.parseStreamed(lsn, in) : PgOutputDecoder.parse(lsn, in);
      inProgress =
          inProgress
              ? !(message instanceof WalMessage.StreamStop)
              : message instanceof WalMessage.StreamStart;
      return message;
    }
    received = lsn;
    if (in.get(17) != 0) {
      answer();
    }
    return new WalMessage.KeepAlive(lsn);
  }

  private synchronized void answer() throws SQLException {
    copy.report(received, false, standby == SynchronousStandby.NAMED ? moved : 0);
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
    if (!copy.isActive()) {
      throw new SQLTransientConnectionException("The source ended the replication stream");
    }
  }

  /**
   * For how long the WAL sender has said nothing. That is no failure while it lives: before
   * PostgreSQL 16 it is silent for as long as it takes to pass over a rewrite.
   */
  public Duration silence() {
    return waiting ? Duration.ofNanos(System.nanoTime() - waitingSince) : Duration.ZERO;
  }

  /** Whether no message is waiting, and no backlog is known. */
  public boolean isCaughtUp() {
    return waiting && bulk == null && secondsBehind == 0 && failoverObstacles.isEmpty();
  }

  /** Why the WAL sender waits for a standby that will not answer. */
  public List<String> failoverObstacles() {
    return failoverObstacles;
  }

  public int backend() {
    return copy.backend();
  }

  /**
   * Sleeps briefly, and longer in a backlog, to let messages gather. The server sends each on its
   * own, so a reader that blocked on the socket would wake for each, and hand Kafka small batches.
   */
  private void nap() {
    boolean quiet = System.nanoTime() - waitingSince > QUIET_NANOS;
    LockSupport.parkNanos(
        sinceNap > BURST ? LONG_NAP_NANOS : quiet ? LONG_NAP_NANOS / 2 : SHORT_NAP_NANOS);
    sinceNap = 0;
  }

  private void tick() {
    try {
      for (long before = 0; report(); ) {
        before = watchBacklog(before);
        Thread.sleep(1000);
      }
      failure = new SQLTransientConnectionException("The source's WAL sender has ended");
    } catch (SQLException e) {
      failure = new SQLTransientConnectionException(e.getMessage(), e);
      copy.close();
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /**
   * Counts the seconds in which commits came from far behind. Takes and returns the LSN of the last
   * commit.
   */
  private synchronized long watchBacklog(long before) throws SQLException {
    long now = lastCommit;
    secondsBehind = now != before && slot.hasBacklogAfter(now) ? secondsBehind + 1 : 0;
    return now;
  }

  /** Tells the server how far the slot may move, and says whether the WAL sender is still there. */
  private synchronized boolean report() throws SQLException {
    if (!Sql.anyTrue(session, "SELECT true FROM pg_stat_get_activity(?)", copy.backend())) {
      return false;
    }
    standby = SynchronousStandby.read(session);
    failoverObstacles =
        config.createsFailoverSlot() ? new FailoverSlots(session).obstacles() : List.of();
    long position = confirmed.getAsLong();
    if (!copy.isActive()) {
      return false;
    } else if (standby == SynchronousStandby.NAMED) {
      moved = position;
      copy.report(received, true, position);
    } else if (standby == SynchronousStandby.NO && position > moved) {
      moved = position;
      copy.report(received, true, position, 0);
    } else {
      copy.report(received, true, 0);
    }
    return true;
  }

  @Override
  public void close() {
    ticker.interrupt();
    endBulk();
    copy.close();
    Sessions.abort(session);
  }
}
