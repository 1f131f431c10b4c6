package io.lockstep.sink.database;

import io.lockstep.sink.config.SinkConfig;
import java.sql.SQLException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Says in {@code lockstep.status} why a task has no pipeline. It keeps a session meanwhile, since a
 * stream with none shows as stopped.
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

  /** Does nothing if the target cannot be reached, or a later task has the stream. */
  public void post(String stream, String problem, @Nullable String awaited) {
    close();
    try {
      session = new Sessions(config);
      Sql.run(
          session.control(),
          "UPDATE lockstep.streams SET sink_problem = ?, waiting_for = ? WHERE name = ? AND (task = ? OR task_started < ?) RETURNING lockstep.enlist(name)",
          problem,
          awaited,
          stream,
          claimant.task,
          claimant.started);
    } catch (SQLException e) {
      LOG.warn("Cannot show that in lockstep.status: {}", SqlErrors.describe(e));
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
