package io.lockstep.source.time;

import java.time.Duration;
import java.util.function.LongSupplier;

/** A monotonic clock, and the time since 1970. */
public record Clock(LongSupplier nanos, LongSupplier millis) {
  public static final Clock SYSTEM = new Clock(System::nanoTime, System::currentTimeMillis);

  public long micros() {
    return millis.getAsLong() * 1000;
  }

  /** A timer that is due at once. */
  public Timer timer() {
    return new Timer();
  }

  /** Says when something is next due. */
  public final class Timer {
    private volatile long due = nanos.getAsLong();

    public boolean isDue() {
      return nanos.getAsLong() - due >= 0;
    }

    public void restart(Duration wait) {
      due = nanos.getAsLong() + wait.toNanos();
    }

    /**
     * Restarts with a wait of {@code duty} times the time since {@code beganNanos}, within limits.
     */
    public void restartAfter(long beganNanos, int duty, Duration least, Duration most) {
      restart(
          Duration.ofNanos(
              Math.min(
                  most.toNanos(),
                  Math.max(least.toNanos(), (nanos.getAsLong() - beganNanos) * duty))));
    }
  }
}
