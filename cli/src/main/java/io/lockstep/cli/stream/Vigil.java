package io.lockstep.cli.stream;

import io.lockstep.postgres.state.Status;
import java.time.Duration;
import java.util.Optional;

/** Ends a wait for a stream that has stopped. A sink that restarts is only away for a moment. */
public final class Vigil {
  private static final Duration ABSENCE = Duration.ofSeconds(15);

  private long seen = System.nanoTime();

  /** Throws if the stream is fenced, or has had no sink for too long. */
  public void observe(Status status) {
    Optional<String> obstacle = status.obstacle();
    if (obstacle.isEmpty()) {
      seen = System.nanoTime();
    } else if (status.state().equals("fenced") || System.nanoTime() - seen > ABSENCE.toNanos()) {
      throw new IllegalStateException(obstacle.get());
    }
  }
}
