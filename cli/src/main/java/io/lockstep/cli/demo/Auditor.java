package io.lockstep.cli.demo;

import static java.util.Objects.requireNonNull;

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
  private @Nullable WorkloadThread loop;
  private Bank.@Nullable State previous;

  private Auditor() {}

  public static Auditor start(ConnectionInfo target, int accounts, Duration pause) {
    Auditor auditor = new Auditor();
    auditor.loop =
        WorkloadThread.start(
            "auditor",
            target,
            pause,
            connection -> auditor.check(Bank.State.read(connection), accounts));
    return auditor;
  }

  private void check(Bank.State state, int accounts) {
    state.flaw(accounts, previous).ifPresent(flaws::add);
    distinct.addAndGet(state.equals(previous) ? 0 : 1);
    checked.incrementAndGet();
    previous = state;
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
    requireNonNull(loop).close();
  }
}
