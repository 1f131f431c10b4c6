package io.lockstep.protocol.regroup;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Unit;
import java.util.List;

/**
 * Records of one unit, in order. Most units are one chunk, both first and last. A large unit is
 * several, and is given up if another first chunk comes before its last.
 *
 * @param from the cursor before the unit
 * @param speculated how many rows a speculator has applied in its place, or 0
 */
public record Chunk<T>(
    Unit unit,
    Cursor from,
    List<Entry<T>> entries,
    long bytes,
    boolean first,
    boolean last,
    int speculated) {
  public Chunk(
      Unit unit, Cursor from, List<Entry<T>> entries, long bytes, boolean first, boolean last) {
    this(unit, from, entries, bytes, first, last, 0);
  }

  /** The cursor after the whole unit. */
  public Cursor to() {
    return from.after(unit);
  }
}
