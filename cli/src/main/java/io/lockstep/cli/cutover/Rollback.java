package io.lockstep.cli.cutover;

import io.lockstep.embedded.Cleanup;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.Map;

/**
 * Undoes the steps of a cutover that fails or is interrupted. It ends the way back before the
 * stream goes on or the source takes writes, since a change could otherwise go round in a circle.
 */
public final class Rollback implements AutoCloseable {
  /** What can be undone, in that order. */
  public enum Step {
    REVERSE,
    FENCE,
    READ_ONLY
  }

  private final Map<Step, AutoCloseable> steps = new EnumMap<>(Step.class);
  private boolean closed;

  /** Call before a step. */
  public synchronized void add(Step step, AutoCloseable undoing) throws InterruptedException {
    requireOpen();
    steps.put(step, undoing);
  }

  /** From here on nothing is undone. */
  public synchronized void commit() throws InterruptedException {
    requireOpen();
    steps.clear();
  }

  private void requireOpen() throws InterruptedException {
    if (closed) {
      throw new InterruptedException("The cutover was interrupted, and is undone.");
    }
  }

  @Override
  public synchronized void close() {
    closed = true;
    try (Cleanup all = new Cleanup()) {
      steps.keySet().stream().sorted(Comparator.reverseOrder()).map(steps::get).forEach(all::add);
    }
    steps.clear();
  }
}
