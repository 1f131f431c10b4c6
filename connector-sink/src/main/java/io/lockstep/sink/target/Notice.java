package io.lockstep.sink.target;

import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.StatusReporter;
import io.lockstep.postgres.state.TaskIdentity;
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
      StatusReporter.sinkProblem(session.control(), stream, task, problem, awaited);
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
