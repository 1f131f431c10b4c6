package io.lockstep.sink.database;

import io.lockstep.sink.config.SinkConfig;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Says in {@code lockstep.status} what a task is waiting for, while it has no pipeline. That takes
 * a session, since a stream with none shows as stopped.
 */
public final class Notice implements AutoCloseable {
  private static final Logger LOG = LoggerFactory.getLogger(Notice.class);

  private final SinkConfig config;
  private final Claimant claimant;
  private @Nullable Sessions session;

  public Notice(SinkConfig config, Claimant claimant) {
    this.config = config;
    this.claimant = claimant;
  }

  /** Does nothing if the target cannot be reached, or another task has the stream. */
  public void post(String stream, String awaited) {
    close();
    try {
      session = new Sessions(config, 1);
      Sql.run(
          session.control(),
          "UPDATE lockstep.streams SET waiting_for = ? WHERE name = ? AND task = ? RETURNING lockstep.enlist(name)",
          awaited,
          stream,
          claimant.task);
    } catch (SQLException e) {
      LOG.warn("Cannot show the wait in lockstep.status: {}", SqlErrors.describe(e));
    }
  }

  @Override
  public void close() {
    if (session != null) {
      session.close();
      session = null;
    }
  }
}
