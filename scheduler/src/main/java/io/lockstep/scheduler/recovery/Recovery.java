package io.lockstep.scheduler.recovery;

import java.time.Duration;
import org.jspecify.annotations.Nullable;

/** What the task does after a pipeline has failed. */
public sealed interface Recovery {
  /**
   * Start a new pipeline at once, since it will apply differently. {@code replay} is set if
   * parallel apply failed.
   */
  record Restart(String reason, boolean replay) implements Recovery {}

  /**
   * Show a problem, and start a new pipeline after a delay. {@code awaited} is null if the target
   * was lost.
   */
  record Retry(Duration delay, String problem, @Nullable String awaited) implements Recovery {}

  /** Fail the task. */
  record Stop(String message, @Nullable Throwable cause) implements Recovery {}
}
