package io.lockstep.sink.pipeline;

import io.lockstep.scheduler.batch.Batch;
import io.lockstep.sink.apply.ApplyWorker;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The workers, each on a thread of its own. The dispatcher's thread hands out the batches. */
public final class ApplyWorkerPool {
  /** A batch that was applied. */
  record Done(Batch batch, long nanos, boolean scanned) {}

  private static final class WorkerThread {
    final ApplyWorker worker;
    final ExecutorService thread;
    volatile boolean busy;
    boolean failed;

    WorkerThread(ApplyWorker worker, ExecutorService thread) {
      this.worker = worker;
      this.thread = thread;
    }
  }

  private final List<WorkerThread> workerThreads = new ArrayList<>();
  private final PipelineState state;
  private long lastLock = ApplyWorker.NO_LOCK;

  ApplyWorkerPool(String name, List<ApplyWorker> workers, PipelineState state) {
    this.state = state;
    for (ApplyWorker worker : workers) {
      String threadName = name + "-apply-" + workerThreads.size();
      workerThreads.add(
          new WorkerThread(worker, Executors.newSingleThreadExecutor(Threads.named(threadName))));
    }
  }

  /** Makes workers side by side, since each takes many round trips to the target. */
  public static List<ApplyWorker> connect(int count, Callable<ApplyWorker> maker)
      throws SQLException {
    ExecutorService threads =
        Executors.newFixedThreadPool(Math.min(count, 4), Threads.named("lockstep-connect"));
    try {
      List<ApplyWorker> workers = new ArrayList<>();
      for (Future<ApplyWorker> worker :
          Collections.nCopies(count, maker).stream().map(threads::submit).toList()) {
        workers.add(worker.get());
      }
      return workers;
    } catch (ExecutionException e) {
      if (e.getCause() instanceof SQLException cause) {
        throw cause;
      }
      throw new IllegalStateException(e.getCause());
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new SQLTransientException("Interrupted while connecting", e);
    } finally {
      threads.shutdownNow();
    }
  }

  void start(Batch batch, Consumer<Done> onDone) {
    if (batch.applied() != null) {
      // The scheduler hands out no successor until this has finished, so it needs no commit lock.
      batch
          .applied()
          .commit(batch, lastLock)
          .thenRun(() -> onDone.accept(new Done(batch, 0, false)))
          .exceptionally(
              e -> {
                state.fail(e, batch);
                return null;
              });
      return;
    }
    WorkerThread owner = workerThreads.get(batch.worker());
    ApplyWorker.Turn turn = batch.begins() ? owner.worker.nextTurn(lastLock) : null;
    if (turn != null) {
      lastLock = turn.lock();
    }
    owner.thread.execute(() -> apply(owner, batch, turn, onDone));
  }

  private void apply(
      WorkerThread owner, Batch batch, ApplyWorker.@Nullable Turn turn, Consumer<Done> onDone) {
    if (owner.failed) {
      return;
    }
    long started = System.nanoTime();
    owner.busy = true;
    try {
      boolean scanned = owner.worker.apply(batch, turn);
      onDone.accept(new Done(batch, System.nanoTime() - started, scanned));
    } catch (SQLException | RuntimeException | Error e) {
      owner.failed = true;
      state.fail(e, batch);
    } finally {
      owner.busy = false;
    }
  }

  /** The backends whose workers are inside a batch. Any thread may ask. */
  int[] busyBackends() {
    return workerThreads.stream()
        .filter(owner -> owner.busy)
        .mapToInt(owner -> owner.worker.backend())
        .toArray();
  }

  void close() {
    Threads.stop(workerThreads.stream().map(owner -> owner.thread).toList());
  }
}
