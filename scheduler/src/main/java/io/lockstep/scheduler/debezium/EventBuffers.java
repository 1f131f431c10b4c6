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
  /** The key that snapshot rows ({@code op=r}) have in {@code byHead}, in place of an xid. */
  static final long READS = -1;

  static final class Buffer {
    final KafkaPartition partition;
    final ArrayDeque<DebeziumEvent> held = new ArrayDeque<>();

    /** The furthest event that was applied from here. */
    DebeziumEvent.Place furthest = new DebeziumEvent.Place(0, 0, 0, 0);

    private long readTo;
    private long firstRemoved = Long.MAX_VALUE;

    /** Where the records of Lockstep's own source begin. */
    private long stampedFrom = Long.MAX_VALUE;

    private Buffer(KafkaPartition partition) {
      this.partition = partition;
    }

    DebeziumEvent head() {
      return held.getFirst();
    }
  }

  private final Map<KafkaPartition, Buffer> all = new HashMap<>();
  private final Map<Long, List<Buffer>> byHead = new HashMap<>();
  private final List<Buffer> removedFrom = new ArrayList<>();
  private final BiPredicate<Buffer, DebeziumEvent> unwanted;
  private long bytes;

  /** Buffers that drop each {@code unwanted} event as it comes to the front. */
  EventBuffers(Map<KafkaPartition, Long> offsets, BiPredicate<Buffer, DebeziumEvent> unwanted) {
    this.unwanted = unwanted;
    offsets.forEach(this::passed);
  }

  private Buffer buffer(KafkaPartition partition) {
    return all.computeIfAbsent(partition, Buffer::new);
  }

  void passed(KafkaPartition partition, long offset) {
    Buffer buffer = buffer(partition);
    buffer.readTo = Math.max(buffer.readTo, offset);
  }

  void stampedFrom(KafkaPartition partition, long offset) {
    Buffer buffer = buffer(partition);
    buffer.stampedFrom = Math.min(buffer.stampedFrom, offset);
  }

  void add(DebeziumEvent event) {
    Buffer buffer = buffer(event.partition());
    buffer.readTo = event.offset() + 1;
    buffer.held.add(event);
    bytes += event.bytes();
    if (buffer.held.size() == 1) {
      file(buffer);
    }
  }

  private static long key(DebeziumEvent event) {
    return event.isRead() ? READS : event.place().xid();
  }

  private void file(Buffer buffer) {
    while (!buffer.held.isEmpty() && unwanted.test(buffer, buffer.head())) {
      bytes -= buffer.held.remove().bytes();
    }
    if (!buffer.held.isEmpty()) {
      byHead.computeIfAbsent(key(buffer.head()), unused -> new ArrayList<>(4)).add(buffer);
    }
  }

  /** The buffers whose oldest event is of that transaction. The list changes with any removal. */
  List<Buffer> headedBy(long xid) {
    return byHead.getOrDefault(xid, List.of());
  }

  Stream<DebeziumEvent> heads() {
    return byHead.values().stream().flatMap(List::stream).map(Buffer::head);
  }

  /** Takes a buffer's oldest event for the open unit. */
  DebeziumEvent remove(Buffer buffer) {
    DebeziumEvent event = buffer.held.remove();
    bytes -= event.bytes();
    if (buffer.firstRemoved == Long.MAX_VALUE) {
      removedFrom.add(buffer);
    }
    buffer.firstRemoved = Math.min(buffer.firstRemoved, event.offset());
    List<Buffer> peers = requireNonNull(byHead.get(key(event)));
    peers.remove(buffer);
    file(buffer);
    if (peers.isEmpty()) {
      byHead.remove(key(event));
    }
    return event;
  }

  /**
   * Moves a wanted event to the front of its buffer. An event with no key that is sent again may go
   * to another partition, behind events that come after it.
   */
  boolean bringForward(long xid, Predicate<DebeziumEvent> wanted) {
    for (Buffer buffer : headedBy(xid)) {
      DebeziumEvent found =
          buffer.held.stream()
              .filter(event -> key(event) == xid && wanted.test(event))
              .findFirst()
              .orElse(null);
      if (found != null) {
        buffer.held.removeIf(event -> event.offset() == found.offset());
        buffer.held.addFirst(found);
        return true;
      }
    }
    return false;
  }

  /** Tests again the buffers whose oldest event has that xid, and drops the unwanted events. */
  void review(long xid) {
    List<Buffer> buffers = byHead.remove(xid);
    if (buffers != null) {
      buffers.forEach(this::file);
    }
  }

  void reviewAll() {
    List.copyOf(byHead.keySet()).forEach(this::review);
  }

  void closeUnit() {
    removedFrom.forEach(buffer -> buffer.firstRemoved = Long.MAX_VALUE);
    removedFrom.clear();
  }

  /** Whether a partition's next event is buffered, or it has no more events before {@code end}. */
  boolean hasEventOrIsAtEnd(KafkaPartition partition, long end) {
    Buffer buffer = buffer(partition);
    return !buffer.held.isEmpty() || buffer.readTo >= end || buffer.stampedFrom != Long.MAX_VALUE;
  }

  /**
   * Past half of the budget, pauses the partitions that have events buffered. Past all of it, drops
   * the newest events and seeks back.
   */
  FlowControl controlFlow(long budget) {
    Map<KafkaPartition, Long> seeks = new HashMap<>();
    if (bytes > budget) {
      PriorityQueue<Buffer> tails =
          new PriorityQueue<>(Comparator.comparingLong(buffer -> -buffer.held.getLast().millis()));
      all.values().stream().filter(buffer -> buffer.held.size() > 1).forEach(tails::add);
      while (bytes > budget * 3 / 4 && !tails.isEmpty()) {
        Buffer buffer = tails.remove();
        DebeziumEvent dropped = buffer.held.removeLast();
        bytes -= dropped.bytes();
        buffer.readTo = dropped.offset();
        buffer.stampedFrom = Long.MAX_VALUE;
        seeks.put(buffer.partition, dropped.offset());
        if (buffer.held.size() > 1) {
          tails.add(buffer);
        }
      }
    }
    Set<KafkaPartition> paused = new HashSet<>();
    for (Buffer buffer : all.values()) {
      if (buffer.stampedFrom != Long.MAX_VALUE || (bytes > budget / 2 && !buffer.held.isEmpty())) {
        paused.add(buffer.partition);
      }
    }
    return new FlowControl(paused, seeks);
  }

  long readTo(KafkaPartition partition) {
    return buffer(partition).readTo;
  }

  Map<KafkaPartition, Long> lowestNeeded() {
    Map<KafkaPartition, Long> offsets = new HashMap<>();
    all.forEach(
        (partition, buffer) ->
            offsets.put(
                partition,
                Math.min(
                    Math.min(buffer.firstRemoved, buffer.stampedFrom),
                    buffer.held.isEmpty() ? buffer.readTo : buffer.head().offset())));
    return offsets;
  }

  long bytes() {
    return bytes;
  }
}
