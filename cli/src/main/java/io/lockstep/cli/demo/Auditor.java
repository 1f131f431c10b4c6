package io.lockstep.cli.demo;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.time.Duration;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import org.jspecify.annotations.Nullable;

/** Checks snapshot after snapshot of a target whose initial load is done, until it is closed. */
public final class Auditor implements AutoCloseable {
  private final AtomicLong checked = new AtomicLong();
  private final AtomicLong distinct = new AtomicLong();
  private final Queue<String> flaws = new ConcurrentLinkedQueue<>();
  private final WorkloadThread loop;
  private Bank.@Nullable State previous;

  public Auditor(ConnectionInfo target, int accounts, Duration pause) {
    loop =
        new WorkloadThread(
            "auditor",
            target,
            pause,
            connection -> {
              Bank.State state = Bank.State.read(connection);
              state.flaw(accounts, previous).ifPresent(flaws::add);
              distinct.addAndGet(state.equals(previous) ? 0 : 1);
              checked.incrementAndGet();
              previous = state;
            });
  }

  public long checked() {
    return checked.get();
  }

  /** How many snapshots differed from the one before. */
  public long distinct() {
    return distinct.get();
  }

  /** What was wrong with each torn snapshot. */
  public List<String> flaws() {
    return List.copyOf(flaws);
  }

  @Override
  public void close() {
    loop.close();
  }
}
