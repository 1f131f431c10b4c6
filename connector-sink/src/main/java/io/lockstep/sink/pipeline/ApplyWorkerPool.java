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

/** The workers, each on a thread of its own. The planner's thread hands out the batches. */
public final class ApplyWorkerPool {
  /** A batch that was applied. */
  record Done(Batch batch, long nanos, boolean scanned) {}

  private static final class Member {
    final ApplyWorker worker;
    final ExecutorService thread;
    volatile boolean busy;
    boolean failed;

    Member(ApplyWorker worker, ExecutorService thread) {
      this.worker = worker;
      this.thread = thread;
    }
  }

  private final List<Member> members = new ArrayList<>();
  private final PipelineState state;
  private long lastLock = ApplyWorker.NO_LOCK;

  ApplyWorkerPool(String name, List<ApplyWorker> workers, PipelineState state) {
    this.state = state;
    for (ApplyWorker worker : workers) {
      String threadName = name + "-apply-" + members.size();
      members.add(new Member(worker, Executors.newSingleThreadExecutor(Threads.named(threadName))));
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
    Member member = members.get(batch.worker());
    ApplyWorker.Turn turn = batch.begins() ? member.worker.nextTurn(lastLock) : null;
    if (turn != null) {
      lastLock = turn.lock();
    }
    member.thread.execute(() -> apply(member, batch, turn, onDone));
  }

  private void apply(
      Member member, Batch batch, ApplyWorker.@Nullable Turn turn, Consumer<Done> onDone) {
    if (member.failed) {
      return;
    }
    long started = System.nanoTime();
    member.busy = true;
    try {
      boolean scanned = member.worker.apply(batch, turn);
      onDone.accept(new Done(batch, System.nanoTime() - started, scanned));
    } catch (SQLException | RuntimeException | Error e) {
      member.failed = true;
      state.fail(e, batch);
    } finally {
      member.busy = false;
    }
  }

  /** The backends whose workers are inside a batch. Any thread may ask. */
  int[] busyBackends() {
    return members.stream()
        .filter(member -> member.busy)
        .mapToInt(member -> member.worker.backend())
        .toArray();
  }

  void close() {
    Threads.stop(members.stream().map(member -> member.thread).toList());
  }
}
