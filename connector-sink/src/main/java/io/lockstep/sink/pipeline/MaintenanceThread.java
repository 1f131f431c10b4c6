package io.lockstep.sink.pipeline;

import java.sql.SQLException;
import java.util.List;
import java.util.concurrent.Executors;
import java.util.concurrent.RejectedExecutionException;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;

/**
 * Runs the maintenance jobs, one at a time. A job that fails is not run again, and fails the
 * pipeline.
 */
final class MaintenanceThread {
  private final ScheduledExecutorService thread;
  private final PipelineState state;

  MaintenanceThread(String name, PipelineState state) {
    this.thread = Executors.newSingleThreadScheduledExecutor(Threads.named(name + "-maintain"));
    this.state = state;
  }

  @SuppressWarnings("FutureReturnValueIgnored") // The job's failure goes to the pipeline's state.
  void schedule(MaintenanceJob job) {
    thread.schedule(() -> run(job), job.intervalMillis(), TimeUnit.MILLISECONDS);
  }

  private void run(MaintenanceJob job) {
    try {
      job.run();
      schedule(job);
    } catch (InterruptedException | RejectedExecutionException e) {
      Thread.currentThread().interrupt(); // The pipeline is closing.
    } catch (SQLException | RuntimeException | Error e) {
      state.fail(e, null);
    }
  }

  void close() {
    Threads.stop(List.of(thread));
  }
}
