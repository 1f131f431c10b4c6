package io.lockstep.sink.pipeline;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.sink.apply.ReloadApplier;
import io.lockstep.sink.apply.StatementPipeline;
import io.lockstep.sink.decode.ReloadStaging;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Applies a staged reload on a thread and a connection of its own, while the stream goes on. Its
 * first transaction replaces the tables' rows, and later ones apply what was staged meanwhile. The
 * stream's workers apply the rest once that is little or no longer shrinks, and all of it after any
 * failure here, so that they report the failure.
 */
public final class ReloadWorker implements ReloadStaging.Worker {
  private static final Logger LOG = LoggerFactory.getLogger(ReloadWorker.class);
  private static final long SHORT_NANOS = TimeUnit.MILLISECONDS.toNanos(100);
  private static final long POLL_MILLIS = 50;

  private final Pipeline.Context context;
  private final Function<StatementPipeline, ReloadApplier> appliers;
  private final ExecutorService thread;

  public ReloadWorker(
      Pipeline.Context context, Function<StatementPipeline, ReloadApplier> appliers) {
    this.context = context;
    this.appliers = appliers;
    this.thread =
        Executors.newSingleThreadExecutor(
            Threads.named("lockstep-" + context.config().connector() + "-reload"));
  }

  @Override
  public BooleanSupplier start(CommitUnit end) {
    return thread.submit(() -> catchUp(end))::isDone;
  }

  private void catchUp(CommitUnit end) {
    try {
      while (!context.state().committed().isAtOrPast(end.generation(), end.to())) {
        Thread.sleep(POLL_MILLIS);
      }
      try (Connection connection = context.connections().apply(context.store().stream())) {
        applyRounds(connection);
      }
    } catch (SQLException | RuntimeException e) {
      if (!Thread.currentThread().isInterrupted()) {
        LOG.warn(
            "The stream waits for {}, which failed beside it: {}", end.describe(), e.getMessage());
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }

  private void applyRounds(Connection connection) throws SQLException {
    ReloadApplier applier = appliers.apply(new StatementPipeline(connection));
    for (long before = Long.MAX_VALUE; ; ) {
      long began = System.nanoTime();
      Sql.execute(connection, "BEGIN");
      boolean pending = applier.applyStaged();
      Sql.execute(connection, "COMMIT");
      long took = System.nanoTime() - began;
      if (!pending || took < SHORT_NANOS || took >= before) {
        return;
      }
      before = took;
    }
  }

  void close() {
    Threads.stop(List.of(thread));
  }
}
