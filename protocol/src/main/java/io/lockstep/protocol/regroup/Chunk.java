package io.lockstep.protocol.regroup;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Unit;
import java.util.List;

/**
 * Records of one unit, in order. Most units are one chunk, both first and last. A large unit is
 * several, and is given up if another first chunk comes before its last.
 *
 * @param from the cursor before the unit
 */
public record Chunk<T>(
    Unit unit, Cursor from, List<Entry<T>> entries, long bytes, boolean first, boolean last) {
  /** The cursor after the whole unit. */
  public Cursor to() {
    return from.after(unit);
  }
}
