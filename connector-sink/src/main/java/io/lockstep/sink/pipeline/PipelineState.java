package io.lockstep.sink.pipeline;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.scheduler.batch.Batch;
import io.lockstep.scheduler.recovery.Failure;
import io.lockstep.sink.target.Failures;
import java.util.Collection;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.jspecify.annotations.Nullable;

/**
 * What all of a pipeline's threads share: how far the target has committed, and what has failed.
 */
public final class PipelineState {
  private final ApplyProgress start;
  private final Queue<Failure.Report> failures = new ConcurrentLinkedQueue<>();
  private volatile ApplyProgress committed;
  private volatile ApplyProgress held = ApplyProgress.NONE;

  public PipelineState(ApplyProgress start) {
    this.start = start;
    this.committed = start;
  }

  public ApplyProgress committed() {
    return committed;
  }

  /** Only one thread calls this. */
  public void advance(ApplyProgress progress) {
    committed = progress;
  }

  public boolean hasCommitted() {
    return !committed.equals(start);
  }

  public void fail(Throwable cause, @Nullable Batch batch) {
    failures.add(new Failure.Report(Failures.of(cause), batch));
  }

  /** The failures, oldest first. Closing the pipeline may add more. */
  public Collection<Failure.Report> failures() {
    return failures;
  }

  /** Records that the units up to here wait for a reload. */
  void hold(ApplyProgress progress) {
    held = progress;
  }

  /** How far units have committed, or are held. */
  ApplyProgress reached(ApplyProgress committedBefore) {
    ApplyProgress latest = held;
    return latest.hasReached(committedBefore) ? latest : committedBefore;
  }
}
