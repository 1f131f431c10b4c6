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
  private final TaskIdentity task;
  private @Nullable TargetConnections session;

  public Notice(SinkConfig config, TaskIdentity task) {
    this.config = config;
    this.task = task;
  }

  /** Does nothing if the target cannot be reached, or a later task has the stream. */
  public void post(String stream, String problem, @Nullable String awaited) {
    close();
    try {
      session = new TargetConnections(config);
      Sql.run(
          session.control(),
          "UPDATE lockstep.streams SET sink_problem = ?, waiting_for = ? WHERE name = ? AND (task = ? OR task_started < ?) RETURNING lockstep.enlist(name)",
          problem,
          awaited,
          stream,
          task.task,
          task.started);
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
