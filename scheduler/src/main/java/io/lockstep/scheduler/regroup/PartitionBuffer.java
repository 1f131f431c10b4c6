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

  /** Records up to this stamp are duplicates, except this one itself if {@code lastSeenWanted}. */
  private @Nullable Stamp lastSeen;

  private boolean lastSeenWanted;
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
    int order = lastSeen == null ? 1 : Stamp.compare(stamp, lastSeen);
    if (firstDropped != null || order < 0 || (order == 0 && !lastSeenWanted)) {
      return false;
    }
    lastSeen = stamp;
    lastSeenWanted = false;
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

  /** Drops every record, including those already taken into the open unit. */
  void dropAll() {
    while (!held.isEmpty()) {
      dropTail();
    }
    if (firstTaken != null) {
      firstDropped = firstTaken;
      firstTaken = null;
    }
  }

  /** The oldest dropped record's stamp, or null if none was dropped or all are behind. */
  @Nullable Stamp dropped(Predicate<CommitUnit> behind) {
    if (firstDropped != null && behind.test(requireNonNull(highest).unit())) {
      firstDropped = null;
    }
    return firstDropped == null ? null : firstDropped.stamp();
  }

  /** Starts accepting the dropped records again, and returns the offset to seek back to. */
  long reopen() {
    Mark first = requireNonNull(firstDropped);
    firstDropped = null;
    lastSeen = first.stamp();
    lastSeenWanted = true;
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
