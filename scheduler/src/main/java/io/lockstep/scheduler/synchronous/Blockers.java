package io.lockstep.scheduler.synchronous;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;

/** Decides what happens to the sessions that block the apply of some rounds. */
final class Blockers {
  /**
   * A transaction that has its yes only needs time, and ending it would cost its client the answer.
   */
  private static final long COMMITTING_MILLIS = 30_000;

  /** After so many deadlocks in one apply, the timeout ends the other side. */
  private static final int MOST_RESTARTS = 50;

  /**
   * What to do now.
   *
   * @param refuse ids of proposals
   * @param terminate pids
   * @param restart whether the apply gives way in a deadlock. The other side then reaches COMMIT,
   *     and gets 40001 there in place of losing its session.
   */
  record Plan(List<Long> refuse, List<Integer> terminate, boolean restart) {}

  private final Set<Long> committed;
  private final long timeoutMillis;
  private final Map<Integer, Long> blockingSince = new HashMap<>();
  private int restarts;

  Blockers(Collection<Long> committed, long timeoutMillis) {
    this.committed = new HashSet<>(committed);
    this.timeoutMillis = timeoutMillis;
  }

  Plan plan(Map<Integer, List<Integer>> waits, List<Node.Sealed> sealed, long nowMillis) {
    Map<Integer, Long> ids = new HashMap<>();
    sealed.forEach(session -> ids.put(session.pid(), session.id()));
    List<Integer> direct = waits.getOrDefault(Node.APPLY, List.of());
    Set<Integer> reached = new LinkedHashSet<>();
    for (Deque<Integer> next = new ArrayDeque<>(direct); !next.isEmpty(); ) {
      int pid = next.remove();
      if (reached.add(pid) && !ids.containsKey(pid)) {
        next.addAll(waits.getOrDefault(pid, List.of()));
      }
    }
    List<Long> refuse =
        reached.stream().map(ids::get).filter(id -> id != null && !committed.contains(id)).toList();
    blockingSince.keySet().retainAll(direct);
    List<Integer> terminate = new ArrayList<>();
    for (int pid : direct) {
      long allowed =
          committed.contains(ids.get(pid))
              ? Math.max(COMMITTING_MILLIS, timeoutMillis)
              : timeoutMillis;
      if (nowMillis - blockingSince.computeIfAbsent(pid, unused -> nowMillis) >= allowed) {
        terminate.add(pid);
        blockingSince.remove(pid);
      }
    }
    // A refusal may end the deadlock, so it gets its chance first.
    return new Plan(
        refuse,
        terminate,
        refuse.isEmpty() && reached.contains(Node.APPLY) && restarts++ < MOST_RESTARTS);
  }
}
