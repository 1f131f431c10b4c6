package io.lockstep.scheduler.regroup;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.Stamp;
import java.util.ArrayDeque;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;

/**
 * One epoch's records in one partition, which are in the epoch's order. It holds the oldest of
 * those that are still needed. Of any that it had to drop, it keeps only where to find them again.
 */
final class PartitionBuffer {
  /** A record that is no longer held. */
  private record Mark(Stamp stamp, long offset) {
    Mark(StampedRecord record) {
      this(record.stamp(), record.offset());
    }
  }

  final KafkaPartition partition;
  private final ArrayDeque<StampedRecord> held = new ArrayDeque<>();

  /** Records before this were seen already, and so was this one unless it is wanted again. */
  private @Nullable Stamp floor;

  private boolean floorWanted;
  private @Nullable Stamp highest;
  private @Nullable Mark firstTaken;
  private @Nullable Mark firstDropped;

  PartitionBuffer(KafkaPartition partition) {
    this.partition = partition;
  }

  /** Holds the record, unless it is a repeat or comes after dropped ones. */
  boolean add(StampedRecord record) {
    Stamp stamp = record.stamp();
    if (highest == null || Stamp.compare(highest, stamp) < 0) {
      highest = stamp;
    }
    int order = floor == null ? 1 : Stamp.compare(stamp, floor);
    if (firstDropped != null || order < 0 || (order == 0 && !floorWanted)) {
      return false;
    }
    floor = stamp;
    floorWanted = false;
    return held.add(record);
  }

  boolean isEmpty() {
    return held.isEmpty();
  }

  Stamp head() {
    return held.getFirst().stamp();
  }

  Stamp tail() {
    return held.getLast().stamp();
  }

  StampedRecord removeHead() {
    return held.removeFirst();
  }

  /** Notes that a removed record went into the open unit, and says whether it is the first. */
  boolean noteTaken(StampedRecord record) {
    boolean first = firstTaken == null;
    if (first) {
      firstTaken = new Mark(record);
    }
    return first;
  }

  void forgetTaken() {
    firstTaken = null;
  }

  /** Drops the newest record, and returns its bytes. */
  int dropTail() {
    StampedRecord record = held.removeLast();
    firstDropped = new Mark(record);
    return record.bytes();
  }

  /** Drops everything, what went into the open unit too. */
  void dropAll() {
    while (!held.isEmpty()) {
      dropTail();
    }
    if (firstTaken != null) {
      firstDropped = firstTaken;
      firstTaken = null;
    }
  }

  /** The oldest dropped record, or null if there is none or all are behind. */
  @Nullable Stamp dropped(Predicate<CommitUnit> behind) {
    if (firstDropped != null && behind.test(requireNonNull(highest).unit())) {
      firstDropped = null;
    }
    return firstDropped == null ? null : firstDropped.stamp();
  }

  /** Takes the dropped records again, and returns the offset that they start at. */
  long reopen() {
    Mark first = requireNonNull(firstDropped);
    firstDropped = null;
    floor = first.stamp();
    floorWanted = true;
    return first.offset();
  }

  /** The lowest offset that may still be needed. */
  long lowestNeeded() {
    if (firstTaken != null) {
      return firstTaken.offset();
    }
    if (!held.isEmpty()) {
      return held.getFirst().offset();
    }
    return firstDropped == null ? Long.MAX_VALUE : firstDropped.offset();
  }
}
