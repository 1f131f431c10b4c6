package io.lockstep.sink.pipeline;

import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;

/** Makes and stops the pipeline's threads. */
public final class Threads {
  private Threads() {}

  public static ThreadFactory named(String name) {
    return task -> {
      Thread thread = new Thread(task, name);
      thread.setDaemon(true);
      return thread;
    };
  }

  /**
   * Interrupts the threads, and waits up to a second for them to end. One that waits for the server
   * ends only once its connection is cut.
   */
  public static void stop(List<? extends ExecutorService> threads) {
    threads.forEach(ExecutorService::shutdownNow);
    long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(1);
    try {
      for (ExecutorService thread : threads) {
        thread.awaitTermination(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
      }
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
    }
  }
}
