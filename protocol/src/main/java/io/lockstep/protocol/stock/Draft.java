package io.lockstep.protocol.stock;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Op;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.Unit;
import io.lockstep.protocol.regroup.Chunk;
import io.lockstep.protocol.regroup.Entry;
import java.util.ArrayList;
import java.util.List;

/** The open unit's entries that have not been released, as a stamped stream would have had them. */
final class Draft<T> {
  final Unit unit;
  private final Cursor from;
  private List<Entry<T>> entries = new ArrayList<>();
  private long bytes;
  private boolean first = true;
  private boolean leadsOn;

  Draft(Unit unit, Cursor from) {
    this.unit = unit;
    this.from = from;
  }

  /**
   * Adds an event. A read among a transaction's changes is stamped as a reload's, which overwrites.
   */
  void add(Event<T> event, Op op) {
    Unit owner =
        event.isRead() && unit.kind() == Unit.Kind.TRANSACTION
            ? new Unit(
                unit.stream(),
                unit.run(),
                Unit.Kind.RELOAD,
                unit.from(),
                unit.to(),
                0,
                unit.micros())
            : unit;
    entries.add(
        new Entry<>(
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
    return entries.isEmpty();
  }

  long bytes() {
    return bytes;
  }

  boolean isFull(long limit) {
    return bytes >= limit && !leadsOn;
  }

  Chunk<T> release(boolean last) {
    Chunk<T> chunk = new Chunk<>(unit, from, entries, bytes, first, last);
    entries = new ArrayList<>();
    bytes = 0;
    first = false;
    return chunk;
  }
}
