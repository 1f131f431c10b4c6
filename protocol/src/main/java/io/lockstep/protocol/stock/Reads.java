package io.lockstep.protocol.stock;

import io.lockstep.protocol.Op;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.regroup.BrokenStreamException;
import java.util.HashMap;
import java.util.Map;

/** Turns the rows that snapshots read into loads, and keeps count of which are in the target. */
final class Reads<T> {
  private final Map<Partition, Reading> applied;
  private final Map<String, Long> snapshotByTopic = new HashMap<>();
  private Map<Partition, Reading> unsaved = new HashMap<>();

  Reads(Map<Partition, Reading> applied) {
    this.applied = applied;
    applied.forEach(
        (partition, reading) ->
            snapshotByTopic.merge(partition.topic(), reading.snapshot(), Math::max));
  }

  boolean isApplied(Event<T> read) {
    Reading reading = applied.get(read.partition());
    return reading != null && read.offset() < reading.nextOffset();
  }

  /**
   * In the initial load, a snapshot's first row clears its table of those of an interrupted one.
   */
  void add(Event<T> read, Draft<T> draft, boolean loading) {
    long snapshot = read.place().xid();
    long latest = snapshotByTopic.getOrDefault(read.partition().topic(), 0L);
    if (snapshot > latest) {
      if (loading) {
        draft.add(read, Op.DESCRIBE);
        draft.add(read, Op.LOAD);
      } else if (latest != 0 && !read.keyed()) {
        throw new BrokenStreamException(
            "Debezium took another snapshot into "
                + read.partition().topic()
                + ", whose rows have no key to tell them from those that the target has. Leave the table out with table.exclude.list,"
                + " or load the target again, into new topics.");
      }
      snapshotByTopic.put(read.partition().topic(), snapshot);
    }
    if (!loading || snapshot >= latest || snapshot == 0) {
      draft.add(read, Op.INSERT);
    }
    unsaved.put(read.partition(), new Reading(read.offset() + 1, Math.max(snapshot, latest)));
  }

  /** What the open unit has added. */
  Map<Partition, Reading> takeUnsaved() {
    if (unsaved.isEmpty()) {
      return Map.of();
    }
    Map<Partition, Reading> taken = unsaved;
    unsaved = new HashMap<>();
    return taken;
  }
}
