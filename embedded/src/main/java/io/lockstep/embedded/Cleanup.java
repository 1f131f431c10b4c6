package io.lockstep.embedded;

import java.util.ArrayDeque;
import java.util.Deque;

/** Closes things in reverse order, once, and goes on past any that fails. */
public final class Cleanup implements AutoCloseable {
  private final Deque<AutoCloseable> open = new ArrayDeque<>();
  private volatile boolean closing;

  /** Creates a cleanup that also runs when the JVM shuts down, as on Ctrl-C. */
  public static Cleanup atExit() {
    Cleanup cleanup = new Cleanup();
    Runtime.getRuntime().addShutdownHook(new Thread(cleanup::close, "cleanup"));
    return cleanup;
  }

  public synchronized <T extends AutoCloseable> T add(T resource) {
    open.push(resource);
    return resource;
  }

  public synchronized void atEnd(Runnable action) {
    open.push(action::run);
  }

  public boolean isClosing() {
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
