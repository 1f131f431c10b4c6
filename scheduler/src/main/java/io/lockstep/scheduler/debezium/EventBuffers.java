package io.lockstep.scheduler.debezium;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.scheduler.regroup.FlowControl;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Set;
import java.util.function.BiPredicate;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * Each partition's events, in the order in which the connector wrote them. Only the oldest of each
 * is looked at, so a partition that is ahead can simply be paused.
 */
final class EventBuffers {
  /** What reads are filed under, in place of a transaction. */
  static final long READS = -1;

  static final class Lane {
    final KafkaPartition partition;
    final ArrayDeque<DebeziumEvent> held = new ArrayDeque<>();

    /** The furthest event that was applied from here. */
    DebeziumEvent.Place furthest = new DebeziumEvent.Place(0, 0, 0, 0);

    private long readTo;
    private long firstRemoved = Long.MAX_VALUE;

    /** Where the records of Lockstep's own source begin. */
    private long wall = Long.MAX_VALUE;

    private Lane(KafkaPartition partition) {
      this.partition = partition;
    }

    DebeziumEvent head() {
      return held.getFirst();
    }
  }

  private final Map<KafkaPartition, Lane> all = new HashMap<>();
  private final Map<Long, List<Lane>> byHead = new HashMap<>();
  private final List<Lane> removedFrom = new ArrayList<>();
  private final BiPredicate<Lane, DebeziumEvent> unwanted;
  private long bytes;

  /** Lanes that drop each {@code unwanted} event as it comes to the front. */
  EventBuffers(Map<KafkaPartition, Long> offsets, BiPredicate<Lane, DebeziumEvent> unwanted) {
    this.unwanted = unwanted;
    offsets.forEach(this::passed);
  }

  private Lane lane(KafkaPartition partition) {
    return all.computeIfAbsent(partition, Lane::new);
  }

  void passed(KafkaPartition partition, long offset) {
    Lane lane = lane(partition);
    lane.readTo = Math.max(lane.readTo, offset);
  }

  void wall(KafkaPartition partition, long offset) {
    Lane lane = lane(partition);
    lane.wall = Math.min(lane.wall, offset);
  }

  void add(DebeziumEvent event) {
    Lane lane = lane(event.partition());
    lane.readTo = event.offset() + 1;
    lane.held.add(event);
    bytes += event.bytes();
    if (lane.held.size() == 1) {
      file(lane);
    }
  }

  private static long key(DebeziumEvent event) {
    return event.isRead() ? READS : event.place().xid();
  }

  private void file(Lane lane) {
    while (!lane.held.isEmpty() && unwanted.test(lane, lane.head())) {
      bytes -= lane.held.remove().bytes();
    }
    if (!lane.held.isEmpty()) {
      byHead.computeIfAbsent(key(lane.head()), unused -> new ArrayList<>(4)).add(lane);
    }
  }

  /** The lanes whose oldest event is of that transaction. The list changes with any removal. */
  List<Lane> headedBy(long xid) {
    return byHead.getOrDefault(xid, List.of());
  }

  Stream<DebeziumEvent> heads() {
    return byHead.values().stream().flatMap(List::stream).map(Lane::head);
  }

  /** Takes a lane's oldest event for the open unit. */
  DebeziumEvent remove(Lane lane) {
    DebeziumEvent event = lane.held.remove();
    bytes -= event.bytes();
    if (lane.firstRemoved == Long.MAX_VALUE) {
      removedFrom.add(lane);
    }
    lane.firstRemoved = Math.min(lane.firstRemoved, event.offset());
    List<Lane> peers = requireNonNull(byHead.get(key(event)));
    peers.remove(lane);
    file(lane);
    if (peers.isEmpty()) {
      byHead.remove(key(event));
    }
    return event;
  }

  /**
   * Moves a wanted event to the front of its lane. An event with no key that is sent again may go
   * to another partition, behind events that come after it.
   */
  boolean bringForward(long xid, Predicate<DebeziumEvent> wanted) {
    for (Lane lane : headedBy(xid)) {
      DebeziumEvent found =
          lane.held.stream()
              .filter(event -> key(event) == xid && wanted.test(event))
              .findFirst()
              .orElse(null);
      if (found != null) {
        lane.held.removeIf(event -> event.offset() == found.offset());
        lane.held.addFirst(found);
        return true;
      }
    }
    return false;
  }

  /** Asks again whether the oldest events are wanted, where they are of that transaction. */
  void review(long xid) {
    List<Lane> lanes = byHead.remove(xid);
    if (lanes != null) {
      lanes.forEach(this::file);
    }
  }

  void reviewAll() {
    List.copyOf(byHead.keySet()).forEach(this::review);
  }

  void closeUnit() {
    removedFrom.forEach(lane -> lane.firstRemoved = Long.MAX_VALUE);
    removedFrom.clear();
  }

  /**
   * Whether a partition has shown what comes next in it, or has nothing more before {@code end}.
   */
  boolean hasShown(KafkaPartition partition, long end) {
    Lane lane = lane(partition);
    return !lane.held.isEmpty() || lane.readTo >= end || lane.wall != Long.MAX_VALUE;
  }

  /**
   * Past half of the budget, lanes that have events pause. Past all of it, the newest are dropped.
   */
  FlowControl steer(long budget) {
    Map<KafkaPartition, Long> seeks = new HashMap<>();
    if (bytes > budget) {
      PriorityQueue<Lane> tails =
          new PriorityQueue<>(Comparator.comparingLong(lane -> -lane.held.getLast().millis()));
      all.values().stream().filter(lane -> lane.held.size() > 1).forEach(tails::add);
      while (bytes > budget * 3 / 4 && !tails.isEmpty()) {
        Lane lane = tails.remove();
        DebeziumEvent dropped = lane.held.removeLast();
        bytes -= dropped.bytes();
        lane.readTo = dropped.offset();
        lane.wall = Long.MAX_VALUE;
        seeks.put(lane.partition, dropped.offset());
        if (lane.held.size() > 1) {
          tails.add(lane);
        }
      }
    }
    Set<KafkaPartition> paused = new HashSet<>();
    for (Lane lane : all.values()) {
      if (lane.wall != Long.MAX_VALUE || (bytes > budget / 2 && !lane.held.isEmpty())) {
        paused.add(lane.partition);
      }
    }
    return new FlowControl(paused, seeks);
  }

  long readTo(KafkaPartition partition) {
    return lane(partition).readTo;
  }

  Map<KafkaPartition, Long> lowestNeeded() {
    Map<KafkaPartition, Long> offsets = new HashMap<>();
    all.forEach(
        (partition, lane) ->
            offsets.put(
                partition,
                Math.min(
                    Math.min(lane.firstRemoved, lane.wall),
                    lane.held.isEmpty() ? lane.readTo : lane.head().offset())));
    return offsets;
  }

  long bytes() {
    return bytes;
  }
}
