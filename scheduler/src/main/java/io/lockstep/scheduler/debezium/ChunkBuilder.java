package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Stamp;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.StampedRecord;
import java.util.ArrayList;
import java.util.List;

/** The open unit's entries that have not been released, as a stamped stream would have had them. */
final class ChunkBuilder<T> {
  final CommitUnit unit;
  private final ApplyProgress from;
  private List<StampedRecord<T>> records = new ArrayList<>();
  private long bytes;
  private boolean first = true;
  private boolean leadsOn;

  ChunkBuilder(CommitUnit unit, ApplyProgress from) {
    this.unit = unit;
    this.from = from;
  }

  /**
   * Adds an event. A read among a transaction's changes is stamped as a reload's, which overwrites.
   */
  void add(DebeziumEvent<T> event, RecordType op) {
    CommitUnit owner =
        event.isRead() && unit.kind() == CommitUnit.Kind.TRANSACTION
            ? new CommitUnit(
                unit.stream(),
                unit.run(),
                CommitUnit.Kind.RELOAD,
                unit.from(),
                unit.to(),
                0,
                unit.micros())
            : unit;
    records.add(
        new StampedRecord<>(
            event.partition(),
            event.offset(),
            event.millis(),
            new Stamp(owner, 0, false, op, event.shape(), event.unchanged()),
            event.payload(),
            event.bytes()));
    bytes += event.bytes();
    leadsOn = op.leadsOn();
  }

  boolean isEmpty() {
    return records.isEmpty();
  }

  long bytes() {
    return bytes;
  }

  boolean isFull(long limit) {
    return bytes >= limit && !leadsOn;
  }

  Chunk<T> release(boolean last) {
    Chunk<T> chunk = new Chunk<>(unit, from, records, bytes, first, last);
    records = new ArrayList<>();
    bytes = 0;
    first = false;
    return chunk;
  }
}
