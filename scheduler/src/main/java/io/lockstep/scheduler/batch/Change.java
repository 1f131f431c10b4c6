package io.lockstep.scheduler.batch;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.CommitUnit;
import org.jspecify.annotations.Nullable;

/**
 * One thing that happened to a table.
 *
 * @param before the old row, of which only the identifying columns count
 * @param version what a writable node's stamp says of it, or nothing
 */
public record Change(
    CommitUnit unit,
    Kind kind,
    KeyedTable table,
    @Nullable Row before,
    @Nullable Row after,
    String version) {
  public Change(
      CommitUnit unit, Kind kind, KeyedTable table, @Nullable Row before, @Nullable Row after) {
    this(unit, kind, table, before, after, "");
  }

  public Change versioned(String given) {
    return given.isEmpty() ? this : new Change(unit, kind, table, before, after, given);
  }

  /** What happened. Net effects are applied in this order. */
  public enum Kind {
    /** The table has this shape from here on. */
    DESCRIBE,
    /** The rows that follow take the place of those that the stream put there before. */
    LOAD,
    /** A partition has left its parent, and its rows with it. */
    DETACH,
    TRUNCATE,
    DELETE,
    UPDATE,
    INSERT;

    /** Whether it concerns one row. The others are barriers. */
    public boolean isRow() {
      return this == DELETE || this == UPDATE || this == INSERT;
    }
  }

  public Row oldRow() {
    return requireNonNull(before);
  }

  public Row newRow() {
    return requireNonNull(after);
  }

  /** The new row, or for a delete the old one. */
  public Row latestRow() {
    return after != null ? after : oldRow();
  }
}
