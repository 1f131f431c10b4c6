package io.lockstep.scheduler.debezium;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.RowEvent;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.Payload;
import java.util.ArrayList;
import java.util.List;

/** Collects the events of the open unit that have not been released. */
final class ChunkBuilder {
  final CommitUnit unit;
  private final ApplyProgress from;
  private List<Payload> payloads = new ArrayList<>();
  private long bytes;
  private long millis;
  private boolean first = true;
  private boolean continuesInNext;

  ChunkBuilder(CommitUnit unit, ApplyProgress from) {
    this.unit = unit;
    this.from = from;
  }

  /** Adds an event. A snapshot row inside a transaction counts as a reload's, so it is upserted. */
  void add(DebeziumEvent event, RecordType op) {
    CommitUnit owner =
        event.isRead() && unit.kind() == CommitUnit.Kind.TRANSACTION
            ? new CommitUnit(
                unit.generation(),
                unit.epoch(),
                CommitUnit.Kind.RELOAD,
                unit.from(),
                unit.to(),
                0,
                unit.micros())
            : unit;
    if (op.hasRow()) {
      payloads.add(
          new Payload.Rows(
              owner,
              List.of(new RowEvent(op, event.schemaId(), event.before(), event.after(), ""))));
    } else if (op != RecordType.NOTE) {
      payloads.add(new Payload.TableMarker(owner, op, event.schemaId()));
    }
    millis = event.millis();
    bytes += event.bytes();
    continuesInNext = op.continuesInNext();
  }

  long bytes() {
    return bytes;
  }

  boolean isFull(long limit) {
    return bytes >= limit && !continuesInNext;
  }

  Chunk release(boolean last) {
    Chunk chunk = new Chunk(unit, from, payloads, bytes, millis, first, last);
    payloads = new ArrayList<>();
    bytes = 0;
    first = false;
    return chunk;
  }
}
