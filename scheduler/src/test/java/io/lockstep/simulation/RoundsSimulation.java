package io.lockstep.simulation;

import io.lockstep.protocol.synchronous.LogEntry;
import io.lockstep.protocol.synchronous.LogEntryCodec;
import io.lockstep.scheduler.synchronous.RoundCoordinator;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.Set;
import java.util.function.BooleanSupplier;
import java.util.stream.Stream;

/**
 * Runs the real {@link RoundCoordinator} on three {@link ModelNode}s. Sessions, sinks and servers
 * die at any step, and sources stall and repeat. Then the faults stop, and every live node must
 * commit.
 */
public final class RoundsSimulation {
  /** What some run must have gone through, for the verdict to mean much. */
  enum Event {
    REFUSED,
    APPLIED_AFTER_ITS_SESSION_DIED,
    BLOCKER_ENDED,
    APPLY_GAVE_WAY,
    EXPIRED,
    SINK_REPLACED,
    WAL_LOST
  }

  private static final int STEPS = 2_500;

  final Set<Event> seen = EnumSet.noneOf(Event.class);
  long now;
  private final long seed;
  private final Random random;
  private final List<ModelNode> nodes =
      Stream.of("a", "b", "c").map(name -> new ModelNode(name, this)).toList();
  private final List<LogEntry> log = new ArrayList<>();
  private final Map<ModelNode, Integer> forwarded = new HashMap<>();
  private final Map<ModelNode, Long> stalledUntil = new HashMap<>();
  private final Map<ModelNode, RoundCoordinator<ModelNode.Crash>> sinks = new HashMap<>();
  private final Set<ModelNode> inCall = new HashSet<>();
  private final Map<Long, Set<Long>> appliedByRound = new HashMap<>();
  private final Set<Long> acknowledged = new HashSet<>();
  private final Set<Long> refused = new HashSet<>();
  private final Set<ModelNode> committing = new HashSet<>();
  private ModelNode down;
  private boolean faulty = true;
  private boolean writing = true;
  private int lastPid;

  private RoundsSimulation(long seed) {
    this.seed = seed;
    this.random = new Random(seed);
  }

  public static RoundsSimulation run(long seed) {
    RoundsSimulation simulation = new RoundsSimulation(seed);
    try {
      simulation.run();
    } catch (RuntimeException e) {
      throw new AssertionError("Seed " + seed + ": " + e, e);
    }
    return simulation;
  }

  private void run() {
    for (int i = 0; i < STEPS; i++) {
      step();
    }
    faulty = false;
    stalledUntil.clear();
    down = nodes.get(random.nextInt(nodes.size()));
    committing.clear();
    committing.add(down);
    until(() -> committing.size() == nodes.size(), "a live node does not commit");
    down = null;
    writing = false;
    until(
        () ->
            nodes.stream()
                .allMatch(
                    node ->
                        node.sessions.isEmpty()
                            && node.applied().containsAll(acknowledged)
                            && node.applied().equals(nodes.get(0).applied())
                            && node.counters().equals(nodes.get(0).counters())),
        "the nodes do not end equal");
    Set<Long> applied = nodes.get(0).applied();
    require(Collections.disjoint(applied, refused), "a refused transaction is applied");
    if (!acknowledged.containsAll(applied)) {
      seen.add(Event.APPLIED_AFTER_ITS_SESSION_DIED);
    }
  }

  private void until(BooleanSupplier done, String otherwise) {
    for (int i = 0; !done.getAsBoolean(); i++) {
      require(i < 100 * STEPS, otherwise);
      step();
    }
  }

  void require(boolean holds, String otherwise) {
    if (!holds) {
      throw new AssertionError("Seed " + seed + ": " + otherwise);
    }
  }

  private boolean oneIn(int count) {
    return random.nextInt(count) == 0;
  }

  private void step() {
    now += random.nextInt(6);
    ModelNode node = nodes.get(random.nextInt(nodes.size()));
    if (node.equals(down)) {
      return;
    }
    switch (random.nextInt(4)) {
      case 0 -> forward(node);
      case 1 -> runSink(node);
      default -> runSession(node);
    }
    if (faulty && oneIn(25)) {
      dealFault(node);
    }
  }

  private void runSession(ModelNode node) {
    if (writing && node.sessions.size() < 4 && oneIn(4)) {
      lastPid++;
      // Sessions lock in one order. The apply has another, so it meets deadlocks.
      node.sessions.add(
          new ModelNode.Session(
              lastPid,
              lastPid,
              random
                  .ints(random.nextInt(3), 0, ModelNode.KEYS)
                  .distinct()
                  .sorted()
                  .boxed()
                  .toList(),
              Set.copyOf(acknowledged)));
    } else if (!node.sessions.isEmpty()) {
      node.advance(node.sessions.get(random.nextInt(node.sessions.size())));
    }
  }

  private void forward(ModelNode node) {
    if (oneIn(40)) {
      node.wal.add(new LogEntry.Heartbeat(node.sender()));
    }
    int from = forwarded.getOrDefault(node, 0);
    int to =
        now < stalledUntil.getOrDefault(node, 0L)
            ? from
            : Math.min(node.wal.size(), from + random.nextInt(5));
    node.wal
        .subList(from, to)
        .forEach(entry -> log.add(LogEntryCodec.read(LogEntryCodec.write(entry))));
    forwarded.put(node, to);
  }

  private void runSink(ModelNode node) {
    if (!inCall.add(node)) {
      return;
    }
    try {
      RoundCoordinator<ModelNode.Crash> sink =
          sinks.computeIfAbsent(
              node,
              unused ->
                  new RoundCoordinator<>(
                      node.name, node, node.position(), node.verdicts.keySet(), 400));
      for (int left = random.nextInt(12); left > 0 && sink.log().expected() < log.size(); left--) {
        long offset = sink.log().expected();
        sink.log().offer(offset, offset, log.get((int) offset), now);
      }
      if (!sink.finish(now)) {
        sink.claimIfDue(now);
      }
    } catch (ModelNode.Crash e) {
      sinks.remove(node);
      node.rollBackApply();
    } finally {
      inCall.remove(node);
    }
  }

  /**
   * Lets other things happen in the middle of a sink's step, and ends the step if the sink is gone
   * by then.
   */
  void interleave(ModelNode node) throws ModelNode.Crash {
    while (inCall.size() == 1 && oneIn(2)) {
      step();
    }
    if (!sinks.containsKey(node) || (faulty && oneIn(80))) {
      throw new ModelNode.Crash();
    }
  }

  private void dealFault(ModelNode node) {
    switch (random.nextInt(12)) {
      case 0, 1 ->
          forwarded.computeIfPresent(node, (unused, at) -> Math.max(0, at - random.nextInt(15)));
      case 2 -> stalledUntil.put(node, now + random.nextInt(1_500));
      case 3 -> {
        seen.add(Event.SINK_REPLACED);
        sinks.remove(node);
        node.rollBackApply();
      }
      case 4 -> {
        if (oneIn(3)) {
          seen.add(Event.WAL_LOST);
          sinks.remove(node);
          node.rollBackApply();
          node.crash();
        }
      }
      case 5 -> node.flush();
      case 6 -> {
        if (oneIn(10)) {
          seen.add(Event.EXPIRED);
          now += RoundCoordinator.EXPIRY_MILLIS;
        }
      }
      case 7, 8 ->
          node.sessions.stream()
              .filter(session -> session.sealed)
              .forEach(session -> session.frozenUntil = now + random.nextInt(1_500));
      default ->
          node.sessions.stream().skip(random.nextInt(3)).limit(1).toList().forEach(node::end);
    }
  }

  void answered(ModelNode node, ModelNode.Session session, boolean yes) {
    (yes ? acknowledged : refused).add(session.id);
    if (!yes) {
      seen.add(Event.REFUSED);
    } else if (!session.keys.isEmpty()) {
      committing.add(node);
    }
  }

  /** Checks that every node has the same transactions at the end of a round. */
  void finished(long round, Set<Long> applied) {
    require(
        appliedByRound.computeIfAbsent(round, unused -> Set.copyOf(applied)).equals(applied),
        "two nodes differ at round " + round);
  }
}
