package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.RecordType;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import java.util.HashMap;
import java.util.Map;

/** Turns the rows that snapshots read into loads, and keeps count of which are in the target. */
final class SnapshotTracker {
  private final Map<KafkaPartition, SnapshotOffset> applied;
  private final Map<String, Long> snapshotByTopic = new HashMap<>();
  private Map<KafkaPartition, SnapshotOffset> unsaved = new HashMap<>();

  SnapshotTracker(Map<KafkaPartition, SnapshotOffset> applied) {
    this.applied = applied;
    applied.forEach(
        (partition, offset) ->
            snapshotByTopic.merge(partition.topic(), offset.snapshot(), Math::max));
  }

  boolean isApplied(DebeziumEvent read) {
    SnapshotOffset offset = applied.get(read.partition());
    return offset != null && read.offset() < offset.nextOffset();
  }

  /**
   * Adds a snapshot row to the unit. In the initial load, a new snapshot's first row also clears
   * the table of an interrupted snapshot's rows.
   */
  void add(DebeziumEvent read, ChunkBuilder builder, boolean loading) {
    long snapshot = read.place().xid();
    long latest = snapshotByTopic.getOrDefault(read.partition().topic(), 0L);
    if (snapshot > latest) {
      if (loading) {
        builder.add(read, RecordType.DESCRIBE);
        builder.add(read, RecordType.LOAD);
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
      builder.add(read, RecordType.INSERT);
    }
    unsaved.put(
        read.partition(), new SnapshotOffset(read.offset() + 1, Math.max(snapshot, latest)));
  }

  /** The snapshot offsets that the open unit has advanced, to store when it commits. */
  Map<KafkaPartition, SnapshotOffset> takeUnsaved() {
    if (unsaved.isEmpty()) {
      return Map.of();
    }
    Map<KafkaPartition, SnapshotOffset> taken = unsaved;
    unsaved = new HashMap<>();
    return taken;
  }
}
