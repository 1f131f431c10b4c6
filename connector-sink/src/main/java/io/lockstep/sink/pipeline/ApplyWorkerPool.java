package io.lockstep.sink.pipeline;

import io.lockstep.scheduler.batch.Batch;
import io.lockstep.sink.apply.ApplyWorker;
import io.lockstep.sink.speculation.SpeculativeWorkerPool;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** The workers, each on a thread of its own. The planner's thread hands out the batches. */
public final class ApplyWorkerPool implements AutoCloseable {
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
  private final Consumer<Trouble> troubles;
  private final SpeculativeWorkerPool speculativeWorkers;
  private long lastTicket = ApplyWorker.NO_TICKET;

  public ApplyWorkerPool(
      String name,
      List<ApplyWorker> workers,
      SpeculativeWorkerPool speculativeWorkers,
      Consumer<Trouble> troubles) {
    this.speculativeWorkers = speculativeWorkers;
    this.troubles = troubles;
    for (ApplyWorker worker : workers) {
      String threadName = name + "-apply-" + members.size();
      members.add(
          new Member(worker, Executors.newSingleThreadExecutor(task -> daemon(threadName, task))));
    }
  }

  /** Makes workers side by side, since each takes many round trips to the target. */
  public static List<ApplyWorker> hire(int count, Callable<ApplyWorker> maker) throws SQLException {
    ExecutorService threads =
        Executors.newFixedThreadPool(Math.min(count, 4), task -> daemon("lockstep-connect", task));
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
      throw new SQLException("Interrupted while connecting", "08001", e);
    } finally {
      threads.shutdownNow();
    }
  }

  static Thread daemon(String name, Runnable task) {
    Thread thread = new Thread(task, name);
    thread.setDaemon(true);
    return thread;
  }

  void start(Batch batch, Consumer<Done> onDone) {
    if (batch.speculated()) {
      speculativeWorkers.commit(
          batch,
          lastTicket,
          () -> onDone.accept(new Done(batch, 0, false)),
          e -> troubles.accept(new Trouble(e, batch)));
      return;
    }
    Member member = members.get(batch.worker());
    ApplyWorker.Turn turn = batch.begins() ? member.worker.nextTurn(lastTicket) : null;
    if (turn != null) {
      lastTicket = turn.ticket();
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
      troubles.accept(new Trouble(e, batch));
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

  /** Waits briefly for the workers, whose connections must have been cut, to report and end. */
  @Override
  public void close() {
    members.forEach(member -> member.thread.shutdownNow());
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(1);
    try {
      for (Member member : members) {
        member.thread.awaitTermination(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
