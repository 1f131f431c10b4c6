package io.lockstep.protocol.regroup;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.Unit;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import org.jspecify.annotations.Nullable;

/** Merges one run's lanes back into the order that it wrote them, one unit at a time. */
final class RunBuffer<T> {
  final long run;
  final long stream;
  private final Frontier frontier;
  private final long chunkBytes;
  private final Map<Partition, Lane<T>> lanes = new LinkedHashMap<>();
  private final PriorityQueue<Lane<T>> heads =
      new PriorityQueue<>((a, b) -> Stamp.compare(a.head(), b.head()));
  private long heldBytes;

  // The open unit.
  private final List<Lane<T>> takenFrom = new ArrayList<>();
  private List<Entry<T>> assembled = new ArrayList<>();
  private long assembledBytes;
  private @Nullable Stamp lastTaken;

  RunBuffer(Unit any, Frontier frontier, long chunkBytes) {
    this.run = any.run();
    this.stream = any.stream();
    this.frontier = frontier;
    this.chunkBytes = chunkBytes;
  }

  void add(Entry<T> entry) {
    Lane<T> lane = lanes.computeIfAbsent(entry.partition(), Lane::new);
    boolean wasEmpty = lane.isEmpty();
    if (lane.add(entry)) {
      heldBytes += entry.bytes();
      if (wasEmpty) {
        heads.add(lane);
      }
    }
  }

  long bytes() {
    return heldBytes + assembledBytes;
  }

  Collection<Lane<T>> lanes() {
    return lanes.values();
  }

  /** Takes the next unit's records as far as they run without a hole. Says whether it took any. */
  boolean assemble() {
    if (lastTaken != null && frontier.isBehind(lastTaken.unit())) {
      closeUnit();
    }
    boolean took = false;
    while (!isReady() && !heads.isEmpty()) {
      Stamp head = heads.element().head();
      boolean behind = frontier.isBehind(head.unit());
      if (!behind && !(head.ordinal() == nextOrdinal() && frontier.admits(head))) {
        break;
      }
      Lane<T> lane = heads.remove();
      Entry<T> entry = lane.removeHead();
      heldBytes -= entry.bytes();
      if (!lane.isEmpty()) {
        heads.add(lane);
      }
      if (!behind) {
        take(lane, entry);
        took = true;
      }
    }
    return took;
  }

  private void take(Lane<T> lane, Entry<T> entry) {
    if (lane.noteTaken(entry)) {
      takenFrom.add(lane);
    }
    assembled.add(entry);
    assembledBytes += entry.bytes();
    lastTaken = entry.stamp();
  }

  private long nextOrdinal() {
    return lastTaken == null ? 0 : lastTaken.ordinal() + 1;
  }

  /** Whether there is a whole unit, or enough of one for a chunk. */
  boolean isReady() {
    return lastTaken != null
        && (lastTaken.last() || (assembledBytes >= chunkBytes && !lastTaken.op().leadsOn()));
  }

  Chunk<T> release() {
    Stamp last = requireNonNull(lastTaken);
    boolean first = assembled.get(0).stamp().ordinal() == 0;
    Chunk<T> chunk =
        new Chunk<>(last.unit(), frontier.cursor(), assembled, assembledBytes, first, last.last());
    assembled = new ArrayList<>();
    assembledBytes = 0;
    if (last.last()) {
      closeUnit();
    }
    return chunk;
  }

  private void closeUnit() {
    takenFrom.forEach(Lane::forgetTaken);
    takenFrom.clear();
    assembled.clear();
    assembledBytes = 0;
    lastTaken = null;
  }

  /** Drops every record, the open unit's too. All can be read again. */
  void dropAll() {
    heads.clear();
    lanes.values().forEach(Lane::dropAll);
    heldBytes = 0;
    closeUnit();
  }

  /** Drops the records that are furthest ahead, until the rest fit in {@code bytes}. */
  void trimTo(long bytes) {
    PriorityQueue<Lane<T>> tails = new PriorityQueue<>((a, b) -> Stamp.compare(b.tail(), a.tail()));
    tails.addAll(heads);
    heads.clear();
    while (bytes() > bytes && !tails.isEmpty()) {
      Lane<T> lane = tails.remove();
      heldBytes -= lane.dropTail();
      if (!lane.isEmpty()) {
        tails.add(lane);
      }
    }
    heads.addAll(tails);
  }

  boolean hasDropped(Lane<T> lane) {
    return lane.dropped(frontier::isBehind) != null;
  }

  /** Whether the record that this run needs next may be among those that the lane dropped. */
  boolean needsDropped(Lane<T> lane) {
    Stamp first = lane.dropped(frontier::isBehind);
    if (first == null || isReady() || !lane.isEmpty()) {
      return false;
    }
    return frontier.isBehind(first.unit())
        || (first.ordinal() <= nextOrdinal() && frontier.admits(first));
  }

  boolean needsAnyDropped() {
    return lanes.values().stream().anyMatch(this::needsDropped);
  }

  /** Whether this run is known, or likely, to have records of the next unit. */
  boolean isCandidate() {
    return lastTaken != null
        || (!heads.isEmpty() && frontier.isNext(heads.element().head().unit()))
        || lanes.values().stream()
            .map(lane -> lane.dropped(frontier::isBehind))
            .anyMatch(
                first ->
                    first != null
                        && (frontier.isBehind(first.unit()) || frontier.isNext(first.unit())));
  }

  boolean isSpent() {
    return lastTaken == null
        && heads.isEmpty()
        && lanes.values().stream().noneMatch(this::hasDropped);
  }

  /** What this run has of the next unit, for a message. */
  String shortfall() {
    Unit unit =
        lastTaken != null
            ? lastTaken.unit()
            : heads.isEmpty() ? null : heads.element().head().unit();
    return unit != null && frontier.isNext(unit)
        ? "record " + (nextOrdinal() + 1) + " of " + unit.describe()
        : "the first record after " + frontier.cursor().position();
  }
}
