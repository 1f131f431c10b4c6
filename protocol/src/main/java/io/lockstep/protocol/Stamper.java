package io.lockstep.protocol;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Stamps one epoch's records so that its units tile the stream. A record is held back until the
 * next one comes or its unit ends, because only then is it known to be the last. One thread owns
 * it.
 *
 * @param <R> a record before it is stamped
 */
public final class Stamper<R> {

  private record Held<R>(
      R record,
      RecordType op,
      long schemaId,
      List<Integer> unchanged,
      List<Long> packedSchemaIds) {}

  private final long generation;
  private final long epoch;
  private final BiConsumer<Stamp, R> out;
  private final List<Held<R>> held = new ArrayList<>();
  private StreamPosition position;
  private @Nullable CommitUnit open;
  private long ordinal;

  public Stamper(long generation, long epoch, StreamPosition start, BiConsumer<Stamp, R> out) {
    this.generation = generation;
    this.epoch = epoch;
    this.position = start;
    this.out = out;
  }

  /** Where the last whole unit ended. */
  public StreamPosition position() {
    return position;
  }

  public void beginTransaction(long commitLsn, long xid, long micros) {
    open(CommitUnit.Kind.TRANSACTION, StreamPosition.at(commitLsn + 1), xid, micros);
  }

  /** Begins a unit other than a transaction. No later commit may lie before {@code lsn}. */
  public void begin(CommitUnit.Kind kind, long lsn, long micros) {
    StreamPosition reached = StreamPosition.at(lsn);
    if (kind == CommitUnit.Kind.LOADED || kind == CommitUnit.Kind.HANDED_OVER) {
      open(kind, new StreamPosition(position.lsn(), StreamPosition.LOADED_SEQUENCE), 0, micros);
    } else {
      open(kind, position.isBefore(reached) ? reached : position.nextSequence(), 0, micros);
    }
  }

  /**
   * Begins a unit of the initial load, with rows as of an LSN. Its sequence says what share of the
   * load, from 0 to 1, has been sent at its end.
   */
  public void beginChunk(CommitUnit.Kind kind, long lsn, double loadedShare, long micros) {
    StreamPosition to = StreamPosition.inLoad(lsn, loadedShare);
    open(kind, position.isBefore(to) ? to : position.nextSequence(), 0, micros);
  }

  private void open(CommitUnit.Kind kind, StreamPosition to, long xid, long micros) {
    if (open != null || !position.isBefore(to)) {
      throw new IllegalStateException("A unit that ends at " + to + " cannot follow " + position);
    }
    open = new CommitUnit(generation, epoch, kind, position, to, xid, micros);
    ordinal = 0;
  }

  public void add(R record, RecordType op, long schemaId, List<Integer> unchanged) {
    if (op != RecordType.EXTRA) {
      release(false);
    }
    held.add(new Held<>(record, op, schemaId, unchanged, List.of()));
  }

  public void addPacked(R record, List<Long> schemaIds) {
    release(false);
    held.add(new Held<>(record, RecordType.PACKED, 0, List.of(), schemaIds));
  }

  /** Whether the open unit has a record yet. */
  public boolean hasRecords() {
    return !held.isEmpty() && held.get(0).op() != RecordType.EXTRA;
  }

  public CommitUnit unit() {
    return requireNonNull(open, "No unit is open");
  }

  /** Ends the unit. One that has no record is left out, and the next unit covers its interval. */
  public void end() {
    if (hasRecords()) {
      position = unit().to();
    }
    release(true);
    open = null;
  }

  private void release(boolean last) {
    CommitUnit unit = unit();
    for (Held<R> next : held) {
      boolean member = next.op() != RecordType.EXTRA;
      out.accept(
          new Stamp(
              unit,
              member ? ordinal++ : 0,
              member && last,
              next.op(),
              next.schemaId(),
              next.unchanged(),
              "",
              next.packedSchemaIds()),
          next.record());
    }
    held.clear();
  }
}
