package io.lockstep.cli;

import java.util.ArrayDeque;
import java.util.Deque;

/** Closes things in reverse order, once: at the end of a block, or on Ctrl-C. */
final class Cleanup implements AutoCloseable {
  private final Deque<AutoCloseable> open = new ArrayDeque<>();
  private volatile boolean closing;

  Cleanup() {
    Runtime.getRuntime().addShutdownHook(new Thread(this::close, "cleanup"));
  }

  synchronized <T extends AutoCloseable> T add(T resource) {
    open.push(resource);
    return resource;
  }

  synchronized void atEnd(Runnable action) {
    open.push(action::run);
  }

  boolean isClosing() {
    return closing;
  }

  @Override
  public synchronized void close() {
    closing = true;
    while (!open.isEmpty()) {
      try {
        open.pop().close();
      } catch (Exception e) {
        System.err.println("lockstep: while cleaning up: " + e);
      }
    }
  }
}
