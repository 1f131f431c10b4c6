package io.lockstep.scheduler.regroup;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.Stamp;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import org.jspecify.annotations.Nullable;

/** Merges one source epoch's partition buffers back into write order, one unit at a time. */
final class EpochBuffer {
  final long id;
  final long generation;
  private final ReleasePosition released;
  private final long chunkBytes;
  private final Map<KafkaPartition, PartitionBuffer> buffers = new LinkedHashMap<>();
  private final PriorityQueue<PartitionBuffer> heads =
      new PriorityQueue<>((a, b) -> Stamp.compare(a.head(), b.head()));
  private long heldBytes;

  // The open unit.
  private final List<PartitionBuffer> takenFrom = new ArrayList<>();
  private List<StampedRecord> assembled = new ArrayList<>();
  private long assembledBytes;
  private @Nullable Stamp lastTaken;

  EpochBuffer(CommitUnit any, ReleasePosition released, long chunkBytes) {
    this.id = any.epoch();
    this.generation = any.generation();
    this.released = released;
    this.chunkBytes = chunkBytes;
  }

  void add(StampedRecord record) {
    PartitionBuffer buffer = buffers.computeIfAbsent(record.partition(), PartitionBuffer::new);
    boolean wasEmpty = buffer.isEmpty();
    if (buffer.add(record)) {
      heldBytes += record.bytes();
      if (wasEmpty) {
        heads.add(buffer);
      }
    }
  }

  long bytes() {
    return heldBytes + assembledBytes;
  }

  Collection<PartitionBuffer> buffers() {
    return buffers.values();
  }

  /** Takes the next unit's records up to the first missing ordinal. Says whether it took any. */
  boolean assemble() {
    if (lastTaken != null && released.isBehind(lastTaken.unit())) {
      closeUnit();
    }
    boolean took = false;
    while (!isReady() && !heads.isEmpty()) {
      Stamp head = heads.element().head();
      boolean behind = released.isBehind(head.unit());
      if (!behind && !(head.ordinal() == nextOrdinal() && released.admits(head))) {
        break;
      }
      PartitionBuffer buffer = heads.remove();
      StampedRecord record = buffer.removeHead();
      heldBytes -= record.bytes();
      if (!buffer.isEmpty()) {
        heads.add(buffer);
      }
      if (!behind) {
        take(buffer, record);
        took = true;
      }
    }
    return took;
  }

  private void take(PartitionBuffer buffer, StampedRecord record) {
    if (buffer.noteTaken(record)) {
      takenFrom.add(buffer);
    }
    assembled.add(record);
    assembledBytes += record.bytes();
    lastTaken = record.stamp();
  }

  private long nextOrdinal() {
    return lastTaken == null ? 0 : lastTaken.ordinal() + 1;
  }

  /** Whether there is a whole unit, or enough of one for a chunk. */
  boolean isReady() {
    return lastTaken != null
        && (lastTaken.last()
            || (assembledBytes >= chunkBytes && !lastTaken.op().continuesInNext()));
  }

  Chunk release() {
    Stamp last = requireNonNull(lastTaken);
    boolean first = assembled.get(0).stamp().ordinal() == 0;
    Chunk chunk =
        new Chunk(
            last.unit(),
            released.progress(),
            assembled,
            assembledBytes,
            assembled.get(assembled.size() - 1).millis(),
            first,
            last.last());
    assembled = new ArrayList<>();
    assembledBytes = 0;
    if (last.last()) {
      closeUnit();
    }
    return chunk;
  }

  private void closeUnit() {
    takenFrom.forEach(PartitionBuffer::forgetTaken);
    takenFrom.clear();
    assembled.clear();
    assembledBytes = 0;
    lastTaken = null;
  }

  /** Drops every record, the open unit's too. All can be read again. */
  void dropAll() {
    heads.clear();
    buffers.values().forEach(PartitionBuffer::dropAll);
    heldBytes = 0;
    closeUnit();
  }

  /** Drops the records that are furthest ahead, until the rest fit in {@code bytes}. */
  void trimTo(long bytes) {
    PriorityQueue<PartitionBuffer> tails =
        new PriorityQueue<>((a, b) -> Stamp.compare(b.tail(), a.tail()));
    tails.addAll(heads);
    heads.clear();
    while (bytes() > bytes && !tails.isEmpty()) {
      PartitionBuffer buffer = tails.remove();
      heldBytes -= buffer.dropTail();
      if (!buffer.isEmpty()) {
        tails.add(buffer);
      }
    }
    heads.addAll(tails);
  }

  boolean hasDropped(PartitionBuffer buffer) {
    return buffer.dropped(released::isBehind) != null;
  }

  /** Whether the record that this epoch needs next may be among those that the buffer dropped. */
  boolean needsDropped(PartitionBuffer buffer) {
    Stamp first = buffer.dropped(released::isBehind);
    if (first == null || isReady() || !buffer.isEmpty()) {
      return false;
    }
    return released.isBehind(first.unit())
        || (first.ordinal() <= nextOrdinal() && released.admits(first));
  }

  boolean needsAnyDropped() {
    return buffers.values().stream().anyMatch(this::needsDropped);
  }

  /** Whether this epoch is known, or likely, to have records of the next unit. */
  boolean isCandidate() {
    return lastTaken != null
        || (!heads.isEmpty() && released.isNext(heads.element().head().unit()))
        || buffers.values().stream()
            .map(buffer -> buffer.dropped(released::isBehind))
            .anyMatch(
                first ->
                    first != null
                        && (released.isBehind(first.unit()) || released.isNext(first.unit())));
  }

  boolean isSpent() {
    return lastTaken == null
        && heads.isEmpty()
        && buffers.values().stream().noneMatch(this::hasDropped);
  }

  /** Names the record of the next unit that this epoch lacks, for an error message. */
  String shortfall() {
    CommitUnit unit =
        lastTaken != null
            ? lastTaken.unit()
            : heads.isEmpty() ? null : heads.element().head().unit();
    return unit != null && released.isNext(unit)
        ? "record " + (nextOrdinal() + 1) + " of " + unit.describe()
        : "the first record after " + released.progress().position();
  }
}
