package io.lockstep.source;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.StreamStateException;
import io.lockstep.protocol.Problem;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.metrics.SourceMetrics;
import io.lockstep.source.publish.OffsetTracker;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.publish.RecordQueue;
import io.lockstep.source.publish.SlotNotes;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.synchronous.LogForwarder;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.UndecodableException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Set;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The thread that reads the source. It starts a new {@link CaptureSession} after every transient
 * failure.
 */
final class CaptureThread {
  private static final Logger LOG = LoggerFactory.getLogger(CaptureThread.class);
  private static final long FIRST_PAUSE_MILLIS = 200;
  private static final long LAST_NOTE_MILLIS = 2_000;
  private static final long LONGEST_PAUSE_MILLIS = 10_000;

  /** A synchronous node commits nothing during a pause. */
  private static final long LONGEST_NODE_PAUSE_MILLIS = 1_000;

  private final SourceConfig config;
  private final RecordQueue queue;
  private final OffsetTracker offsets;
  private final Sessions sessions;
  private final SourceMetrics metrics;
  private final @Nullable LogForwarder forwarder;
  private final Thread thread;
  private volatile boolean stopping;

  CaptureThread(
      SourceConfig config,
      RecordQueue queue,
      OffsetTracker.Store offsetStore,
      SourceMetrics metrics) {
    this.metrics = metrics;
    this.config = config;
    this.queue = queue;
    this.offsets = new OffsetTracker(offsetStore, config.prefix());
    this.sessions = config.sessions();
    this.forwarder =
        config.commitsSynchronously()
            ? new LogForwarder(config, sessions, queue, offsets, metrics, Clock.SYSTEM)
            : null;
    this.thread = new Thread(this::runUntilStopped, "lockstep-source-" + config.prefix());
    thread.setDaemon(true);
    thread.setUncaughtExceptionHandler(
        (unused, e) ->
            queue.fail(e instanceof ConnectException known ? known : new ConnectException(e)));
  }

  void start() {
    thread.start();
  }

  private void runUntilStopped() {
    long pause = FIRST_PAUSE_MILLIS;
    try {
      while (!stopping) {
        long started = System.nanoTime();
        offsets.readBack();
        try {
          runEpoch();
          return;
        } catch (SQLException e) {
          throwUnlessTransient(e);
          metrics.retried();
          boolean ranAWhile =
              System.nanoTime() - started > TimeUnit.MILLISECONDS.toNanos(3 * LONGEST_PAUSE_MILLIS);
          pause =
              ranAWhile
                  ? FIRST_PAUSE_MILLIS
                  : Math.min(
                      pause * 2,
                      forwarder == null ? LONGEST_PAUSE_MILLIS : LONGEST_NODE_PAUSE_MILLIS);
          if (!stopping) {
            LOG.warn("Lost the source; trying again in {} ms: {}", pause, e.getMessage());
            report(
                "The source connector has lost the source, and keeps trying: %s%s. If that lasts, check that the server is up, and has a free connection, WAL sender and slot."
                    .formatted(e.getMessage(), SqlErrors.stateSuffix(e)));
            Thread.sleep(pause);
          }
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (ConnectException e) {
      report("The source connector has stopped. " + e.getMessage());
      throw e;
    } finally {
      if (offsets.isSlotOwned()) {
        Thread.interrupted(); // The driver would not wait for a connection.
        SlotNotes.writeOwnedAtEnd(config);
      }
    }
  }

  private void runEpoch() throws SQLException, InterruptedException {
    try (Connection connection = sessions.open()) {
      Stages.Context context =
          new Stages.Context(
              config,
              connection,
              queue,
              offsets,
              new SlotNotes(config, connection),
              Clock.SYSTEM,
              metrics);
      if (forwarder != null) {
        forwarder.forward(connection);
      } else if (config.join().name().isEmpty()) {
        try (CaptureSession session = new CaptureSession(context, sessions)) {
          session.capture();
        }
      } else {
        metrics.connected(true);
        new JoinSession(context, sessions).load();
      }
    } catch (StreamStateException e) {
      throw new ConnectException(e.getMessage());
    } catch (RuntimeException e) {
      // Debezium's classes wrap the driver's errors, which may be transient.
      if (e.getCause() instanceof SQLException cause) {
        throw cause;
      }
      throw e;
    } finally {
      metrics.connected(false);
    }
  }

  private void report(String problem) {
    SourceOffset offset = offsets.known();
    if (offset != null && !stopping) {
      new Publisher(config, queue, offset, unused -> {}, Clock.SYSTEM)
          .report(List.of(Problem.ofStream(problem)));
    }
  }

  private void throwUnlessTransient(SQLException e) {
    if (!stopping && !(e instanceof UndecodableException) && !SqlErrors.isTransientOnSource(e)) {
      String remedy =
          SqlErrors.isOutOfLocks(e)
              ? "Raise max_locks_per_transaction there"
              : Set.of("22021", "22P05").contains(SqlErrors.state(e))
                  ? "Kafka's records are UTF-8, so update the rows whose text is not valid in it"
                  : "Mend the cause";
      throw new ConnectException(
          "The source refused: %s%s. Nothing is lost while slot %s exists. %s, and restart the task."
              .formatted(e.getMessage(), SqlErrors.stateSuffix(e), config.slot(), remedy),
          e);
    }
  }

  /** Rereads the stored offset after Connect's flush, so that the slot can advance to it. */
  void offsetsFlushed() {
    if (!stopping) {
      offsets.readBack();
    }
  }

  void stop() {
    stopping = true;
    thread.interrupt();
    sessions.close();
    try {
      thread.join(LAST_NOTE_MILLIS);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
