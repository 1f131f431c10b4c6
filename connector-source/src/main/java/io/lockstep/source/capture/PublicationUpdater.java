package io.lockstep.source.capture;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.SourcePublication;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.concurrent.TimeUnit;
import org.apache.kafka.connect.errors.ConnectException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Updates the publication. While the capture thread is busy with a load or waits for Kafka, a
 * thread of its own does, because a published table that has lost its key takes no updates until
 * then.
 */
final class PublicationUpdater implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(PublicationUpdater.class);
  private static final long LEAST_WAIT_NANOS = TimeUnit.SECONDS.toNanos(4);

  /** Its own updates take no more than one part in this many of the time. */
  private static final int DUTY = 100;

  private final SourceConfig config;
  private final Sessions connections;
  private final SourcePublication publication;
  private final Thread thread = new Thread(this::keep, "lockstep-source-publication");
  private volatile long due = System.nanoTime() + LEAST_WAIT_NANOS;

  PublicationUpdater(SourceConfig config, Sessions connections, SourcePublication publication) {
    this.config = config;
    this.connections = connections;
    this.publication = publication;
    thread.setDaemon(true);
  }

  void start() {
    thread.start();
  }

  /** For the capture thread. */
  SourcePublication.Gaps update() throws SQLException {
    return update(publication);
  }

  private synchronized SourcePublication.Gaps update(SourcePublication through)
      throws SQLException {
    long began = System.nanoTime();
    try {
      return through.update();
    } finally {
      due = System.nanoTime() + Math.max(LEAST_WAIT_NANOS, DUTY * (System.nanoTime() - began));
    }
  }

  private void keep() {
    try {
      while (true) {
        Thread.sleep(1000);
        if (System.nanoTime() - due >= 0) {
          updateInOwnSession();
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /** The capture thread will meet any lasting error too, and report it. */
  private void updateInOwnSession() {
    try (Connection connection = connections.open()) {
      update(new SourcePublication(config, connection));
    } catch (SQLException | ConnectException e) {
      LOG.debug("Cannot update the publication", e);
    }
  }

  @Override
  public void close() {
    thread.interrupt();
  }
}
