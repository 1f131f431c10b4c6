package io.lockstep.protocol.packed;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.Stamper;
import io.lockstep.protocol.StreamPosition;
import java.util.List;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Stands in front of a {@link Stamper}, and gathers rows into packed records. Small transactions
 * that have nothing but such rows share a record, and so a unit, until it is full or {@link #flush}
 * is called. Every other unit has records of its own. One thread owns it.
 *
 * @param <R> a record before it is stamped
 */
public final class Packer<R> {
  private final Stamper<R> stamper;
  private final String stream;
  private final int fullBytes;
  private final Function<byte[], R> records;

  /** The whole transactions that wait to share a record. */
  private final PackedWriter waiting = new PackedWriter();

  /** The open unit's rows that are in no record yet. */
  private final PackedWriter rows = new PackedWriter();

  /** The open transaction, while it may still share a record. The stamper has not heard of it. */
  private @Nullable PackedTransaction sharing;

  /** A record has at most twice {@code fullBytes}, unless one row has more. */
  public Packer(Stamper<R> stamper, String stream, int fullBytes, Function<byte[], R> records) {
    this.stamper = stamper;
    this.stream = stream;
    this.fullBytes = fullBytes;
    this.records = records;
  }

  /** Where the last whole unit ended, sent or not. */
  public StreamPosition position() {
    return waiting.isEmpty() ? stamper.position() : waiting.lastTransaction().end();
  }

  public void beginTransaction(PackedTransaction transaction) {
    if (sharing != null || !position().isBefore(transaction.end())) {
      throw new IllegalStateException(
          "A unit that ends at " + transaction.end() + " cannot follow " + position());
    }
    sharing = transaction;
  }

  /** As {@link Stamper#begin}. */
  public void begin(CommitUnit.Kind kind, long lsn, long micros) {
    flush();
    stamper.begin(kind, lsn, micros);
  }

  /** As {@link Stamper#beginChunk}. */
  public void beginChunk(CommitUnit.Kind kind, long lsn, double loadedShare, long micros) {
    stamper.beginChunk(kind, lsn, loadedShare, micros);
  }

  /** Gives the open transaction a unit of its own, and returns the open unit. */
  public CommitUnit unshare() {
    if (sharing != null) {
      flush();
      open(sharing);
      sharing = null;
    }
    return stamper.unit();
  }

  private void open(PackedTransaction transaction) {
    stamper.beginTransaction(transaction.commitLsn(), transaction.xid(), transaction.micros());
  }

  public void pack(RowEvent event) {
    if (rows.weight() + event.chars() > fullBytes) {
      sendRows();
    }
    rows.add(event);
  }

  /** Adds a record that is not packed to the open unit. */
  public void add(R record, RecordType op, long schemaId, List<Integer> unchanged) {
    sendRows();
    stamper.add(record, op, schemaId, unchanged);
  }

  public boolean hasRecords() {
    return !rows.isEmpty() || (sharing == null && stamper.hasRecords());
  }

  /** Ends the open unit. One that has nothing is left out. */
  public void end() {
    if (sharing == null) {
      sendRows();
      stamper.end();
    } else if (!rows.isEmpty()) {
      waiting.add(sharing, rows);
      if (waiting.weight() >= fullBytes) {
        flush();
      }
    }
    sharing = null;
  }

  /** Sends the whole transactions that are waiting. */
  public void flush() {
    if (!waiting.isEmpty()) {
      open(waiting.lastTransaction());
      send(waiting);
      stamper.end();
    }
  }

  private void sendRows() {
    unshare();
    if (!rows.isEmpty()) {
      send(rows);
    }
  }

  private void send(PackedWriter writer) {
    List<Long> schemaIds = writer.schemaIds();
    stamper.addPacked(records.apply(writer.finish(stream)), schemaIds);
  }
}
