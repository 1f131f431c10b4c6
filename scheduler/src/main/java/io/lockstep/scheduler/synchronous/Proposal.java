package io.lockstep.scheduler.synchronous;

import io.lockstep.protocol.synchronous.LogEntry;
import io.lockstep.protocol.synchronous.TableRows;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** A transaction in the log that no round has committed or dropped yet. */
public final class Proposal {
  final long id;
  final long xid;
  final String node;
  final long micros;

  /** When this sink first read a piece of it. */
  final long readMillis;

  final List<Long> offsets = new ArrayList<>();
  private final int count;
  private final Map<Integer, ByteBuffer> pieces = new TreeMap<>();

  Proposal(LogEntry.Piece piece, long readMillis) {
    this.id = piece.id();
    this.xid = piece.xid();
    this.node = piece.sender().node();
    this.micros = piece.sender().micros();
    this.count = piece.count();
    this.readMillis = readMillis;
  }

  void add(long offset, LogEntry.Piece piece) {
    if (pieces.putIfAbsent(piece.index(), piece.rows()) == null) {
      offsets.add(offset);
    }
  }

  boolean isWhole() {
    return pieces.size() == count;
  }

  public int bytes() {
    return pieces.values().stream().mapToInt(ByteBuffer::remaining).sum();
  }

  public long id() {
    return id;
  }

  /** When its transaction began to wait, by its own node's clock. */
  public long micros() {
    return micros;
  }

  public List<TableRows> tables() {
    ByteBuffer all = ByteBuffer.allocate(bytes());
    pieces.values().forEach(piece -> all.put(piece.duplicate()));
    return TableRows.read(all.flip());
  }
}
