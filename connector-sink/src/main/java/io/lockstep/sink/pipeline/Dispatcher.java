package io.lockstep.sink.pipeline;

import io.lockstep.postgres.state.HoldStore;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.batch.DecodedChunk;
import io.lockstep.scheduler.batch.Scheduler;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.sink.decode.ChangeDecoder;
import io.lockstep.sink.metrics.SinkMetrics;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.BlockingQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.LinkedBlockingQueue;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/**
 * The thread that owns the decoder and the scheduler. Chunks and finished batches reach it through
 * one inbox.
 */
final class Dispatcher {
  private final ChangeDecoder decoder;
  private final Scheduler scheduler;
  private final ApplyWorkerPool pool;
  private final SinkMetrics metrics;
  private final StageTimer stageTimer;
  private final PipelineState state;
  private final long budget;
  private final ExecutorService thread;
  private final BlockingQueue<Runnable> inbox = new LinkedBlockingQueue<>();

  // Shared with the task's thread.
  private final AtomicLong waitingBytes = new AtomicLong();
  private final AtomicLong unfinishedBytes = new AtomicLong();
  private final Semaphore roomMade = new Semaphore(0);

  private @Nullable BrokenStreamException undecodable;

  /** How much more memory the chunks that are being decoded take than before. */
  private long growth;

  /** A dispatcher that takes chunks until about {@code budget} bytes wait for a worker. */
  Dispatcher(
      String name,
      ChangeDecoder decoder,
      Scheduler scheduler,
      ApplyWorkerPool pool,
      long budget,
      SinkMetrics metrics,
      PipelineState state) {
    this.decoder = decoder;
    this.scheduler = scheduler;
    this.pool = pool;
    this.budget = budget;
    this.metrics = metrics;
    this.stageTimer = new StageTimer(metrics);
    this.state = state;
    this.thread = Executors.newSingleThreadExecutor(Threads.named(name + "-dispatch"));
  }

  void start() {
    thread.execute(this::run);
  }

  long room() {
    return budget - waitingBytes.get();
  }

  /** Waits a short while for room, and says whether there is any. */
  boolean awaitRoom(Duration timeout) throws InterruptedException {
    roomMade.drainPermits();
    return room() > 0
        || (roomMade.tryAcquire(timeout.toNanos(), TimeUnit.NANOSECONDS) && room() > 0);
  }

  void offer(List<Chunk> chunks, long bytes) {
    waitingBytes.addAndGet(bytes);
    unfinishedBytes.addAndGet(bytes);
    long millis = System.currentTimeMillis();
    long nanos = System.nanoTime();
    inbox.add(
        () -> {
          stageTimer.released(millis, nanos);
          decode(chunks);
          stageTimer.report();
        });
  }

  /**
   * Stops dispatching at an LSN, or at once if it is 0. The returned queue gets the hold's state.
   */
  BlockingQueue<HoldStore.State> limit(long lsn) {
    BlockingQueue<HoldStore.State> answer = new LinkedBlockingQueue<>();
    inbox.add(
        () -> {
          scheduler.limit(lsn);
          answer.add(
              lsn == 0 || !scheduler.hasReachedLimit()
                  ? HoldStore.State.PAUSED
                  : scheduler.hasWaitingRows() ? HoldStore.State.HOLDING : HoldStore.State.REACHED);
        });
    return answer;
  }

  /** The memory of what was offered and is not yet applied. */
  long bytes() {
    return unfinishedBytes.get();
  }

  private void run() {
    try {
      while (undecodable == null || !scheduler.isDrained()) {
        inbox.take().run();
        for (int more = inbox.size(); more > 0; more--) {
          inbox.remove().run();
        }
        dispatch();
      }
      state.fail(undecodable, null);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    } catch (RuntimeException | Error e) {
      state.fail(e, null);
    }
  }

  private void decode(List<Chunk> chunks) {
    growth = 0;
    try {
      for (int i = 0; i < chunks.size() && undecodable == null; i++) {
        Chunk chunk = chunks.get(i);
        decoder.decode(chunk, decoded -> schedule(decoded, chunk.millis()));
        growth -= chunk.bytes();
      }
    } catch (BrokenStreamException e) {
      undecodable = e;
    }
    unfinishedBytes.addAndGet(growth);
    waitingBytes.addAndGet(growth);
  }

  private void schedule(DecodedChunk decoded, long producedMillis) {
    growth += decoded.bytes();
    stageTimer.add(decoded, producedMillis);
    scheduler.offer(decoded);
    if (decoded.held()) {
      state.hold(decoded.from().after(decoded.unit()));
    }
  }

  private void dispatch() {
    for (Batch batch = scheduler.next(System.nanoTime());
        batch != null;
        batch = scheduler.next(System.nanoTime())) {
      stageTimer.dispatched(batch.transactions(), System.nanoTime());
      waitingBytes.addAndGet(-batch.bytes());
      pool.start(batch, done -> inbox.add(() -> finished(done)));
    }
    metrics.busyConnections(scheduler.busyWorkers());
    if (room() > 0 && roomMade.availablePermits() == 0) {
      roomMade.release();
    }
  }

  private void finished(ApplyWorkerPool.Done done) {
    Batch batch = done.batch();
    scheduler.finished(batch, done.nanos(), done.scanned());
    metrics.applied(batch.rows(), batch.transactions());
    if (batch.commits() && batch.to().hasReached(state.committed())) {
      state.advance(batch.to());
      metrics.reached(batch.last().micros());
    }
    unfinishedBytes.addAndGet(-batch.bytes());
  }

  void close() {
    Threads.stop(List.of(thread));
  }
}
