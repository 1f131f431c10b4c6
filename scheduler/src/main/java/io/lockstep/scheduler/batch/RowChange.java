package io.lockstep.scheduler.batch;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.Row;
import org.jspecify.annotations.Nullable;

/**
 * An insert, an update or a delete of one row.
 *
 * @param before the old row, of which only the identifying columns count
 * @param version as in the record's stamp
 */
public record RowChange(
    CommitUnit unit,
    Kind kind,
    KeyedTable table,
    @Nullable Row before,
    @Nullable Row after,
    String version)
    implements Change {
  /** Net effects are applied in this order. */
  public enum Kind {
    DELETE,
    UPDATE,
    INSERT
  }

  /**
   * The change from one row to another, of which an insert lacks the first and a delete the second.
   */
  public static RowChange of(
      CommitUnit unit,
      KeyedTable table,
      @Nullable Row before,
      @Nullable Row after,
      String version) {
    return new RowChange(
        unit,
        before == null ? Kind.INSERT : after == null ? Kind.DELETE : Kind.UPDATE,
        table,
        before,
        after,
        version);
  }

  /** Another change of the same unit and table. */
  public RowChange with(@Nullable Row otherBefore, @Nullable Row otherAfter) {
    return of(unit, table, otherBefore, otherAfter, version);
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
