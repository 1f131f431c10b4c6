package io.lockstep.source.catalog;

import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.time.Clock;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import org.apache.kafka.connect.errors.ConnectException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Updates the publication. A background thread does so while the capture thread is loading or
 * waiting for Kafka, because a published table that has lost its key refuses UPDATE and DELETE
 * until it gets a replica identity.
 */
public final class PublicationUpdater implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(PublicationUpdater.class);
  private static final Duration LEAST_WAIT = Duration.ofSeconds(4);
  private static final Duration MOST_WAIT = Duration.ofMinutes(1);

  /** The background thread waits this many times as long as the last update took. */
  private static final int DUTY = 100;

  private final SourceConfig config;
  private final Sessions sessions;
  private final SourcePublication publication;
  private final Thread thread = new Thread(this::keep, "lockstep-source-publication");
  private final Clock clock;
  private final Clock.Timer timer;

  public PublicationUpdater(
      SourceConfig config, Sessions sessions, SourcePublication publication, Clock clock) {
    this.clock = clock;
    this.timer = clock.timer();
    timer.restart(LEAST_WAIT);
    this.config = config;
    this.sessions = sessions;
    this.publication = publication;
    thread.setDaemon(true);
  }

  public void start() {
    thread.start();
  }

  /** Updates the publication on the capture thread's connection. */
  public SourcePublication.Gaps update() throws SQLException {
    return update(publication);
  }

  private synchronized SourcePublication.Gaps update(SourcePublication through)
      throws SQLException {
    long began = clock.nanos().getAsLong();
    try {
      return through.update();
    } finally {
      timer.restartAfter(began, DUTY, LEAST_WAIT, MOST_WAIT);
    }
  }

  private void keep() {
    try {
      while (true) {
        Thread.sleep(1000);
        if (timer.isDue()) {
          updateInOwnSession();
        }
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  /**
   * Updates on a new connection. Errors are only logged: the capture thread reports lasting ones.
   */
  private void updateInOwnSession() {
    try (Connection connection = sessions.open()) {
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
