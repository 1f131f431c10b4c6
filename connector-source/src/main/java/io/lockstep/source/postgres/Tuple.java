package io.lockstep.source.postgres;

import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** A row's values as PostgreSQL prints them, by index in its relation. */
public final class Tuple {
  private final @Nullable String[] values;
  private final BitSet unchanged;
  private final int bytes;

  /** Takes over its arguments. The {@code unchanged} values are TOASTed, and were not sent. */
  public Tuple(@Nullable String[] values, BitSet unchanged, int bytes) {
    this.values = values;
    this.unchanged = unchanged;
    this.bytes = bytes;
  }

  public @Nullable String get(int field) {
    return values[field];
  }

  public boolean isUnchanged(int field) {
    return unchanged.get(field);
  }

  public boolean hasUnchanged() {
    return !unchanged.isEmpty();
  }

  public int bytes() {
    return bytes;
  }

  /** About how much memory it takes. */
  public long heapBytes() {
    return 96 + 48L * values.length + 2L * bytes;
  }
}
