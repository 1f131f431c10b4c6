package io.lockstep.source.publish;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.SpeculativeMessage;
import io.lockstep.protocol.TableSchema;
import io.lockstep.source.postgres.Tuple;
import io.lockstep.source.postgres.WalMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * A row change's old and new values, as the filters, the masks and {@code update.columns} leave
 * them.
 *
 * @param unchanged the columns whose new value it does not have
 * @param bytes about how long the values are
 */
public record Image(
    @Nullable List<@Nullable String> before,
    @Nullable List<@Nullable String> after,
    List<Integer> unchanged,
    boolean keyChanged,
    int bytes) {
  private static final int HINT_OVERHEAD_BYTES = 24;

  /** {@code placeholder} stands for a TOASTed value that the server did not send. */
  public static Image of(TableFormat table, WalMessage.RowChange change, String placeholder) {
    Tuple before = change.before();
    Tuple after = change.after();
    if (after == null) {
      return new Image(
          oldValues(table, requireNonNull(before)), null, List.of(), false, before.bytes());
    }
    if (change.op() == RecordType.INSERT) {
      return new Image(null, values(table, after), List.of(), false, after.bytes());
    }
    boolean keyChanged = before != null && changesKey(table, before, after);
    boolean changedOnly = table.changedOnly() && !keyChanged;
    boolean keyIsEnough =
        changedOnly
            && table.schema().identity() == TableSchema.Identity.KEY
            && before != null
            && !changesIdentity(table, before, after);
    List<Integer> unchanged = new ArrayList<>(0);
    return new Image(
        before == null || keyIsEnough ? null : oldValues(table, before),
        newValues(table, before, after, changedOnly, placeholder, unchanged),
        unchanged,
        keyChanged,
        after.bytes() + (before == null ? 0 : 2 * before.bytes()));
  }

  /**
   * Whether a new row lacks a value. A row filter makes an insert of an update, which leaves
   * TOASTed values out.
   */
  public static boolean lacksValues(TableFormat table, WalMessage.RowChange change) {
    Tuple after = change.after();
    return change.op() == RecordType.INSERT
        && after != null
        && after.hasUnchanged()
        && table.slots().stream().anyMatch(slot -> after.isUnchanged(slot.source()));
  }

  private static boolean changesKey(TableFormat table, Tuple before, Tuple after) {
    for (TableFormat.Slot slot : table.key()) {
      if (slot.inOldTuple() && differs(slot.source(), before, after)) {
        return true;
      }
    }
    return false;
  }

  private static boolean changesIdentity(TableFormat table, Tuple before, Tuple after) {
    for (int column : table.schema().primaryKey()) {
      if (differs(table.slots().get(column).source(), before, after)) {
        return true;
      }
    }
    return false;
  }

  private static boolean differs(int field, Tuple before, Tuple after) {
    return !after.isUnchanged(field) && !Objects.equals(before.get(field), after.get(field));
  }

  /** An updated row. It adds to {@code unchanged} the columns whose value it does not have. */
  private static List<@Nullable String> newValues(
      TableFormat table,
      @Nullable Tuple before,
      Tuple after,
      boolean changedOnly,
      String placeholder,
      List<Integer> unchanged) {
    List<@Nullable String> values = new ArrayList<>(table.slots().size());
    for (TableFormat.Slot slot : table.slots()) {
      int field = slot.source();
      Tuple old = slot.inOldTuple() ? before : null;
      boolean toasted = after.isUnchanged(field);
      if (old == null && toasted) {
        unchanged.add(values.size());
        values.add(placeholder);
      } else if (old != null
          && changedOnly
          && !table.schema().primaryKey().contains(values.size())
          && !differs(field, old, after)) {
        unchanged.add(values.size());
        values.add(null);
      } else {
        values.add(slot.masked(old != null && toasted ? old.get(field) : after.get(field)));
      }
    }
    return values;
  }

  public SpeculativeMessage.Row asHint(RecordType op, int shape, int depth) {
    return new SpeculativeMessage.Row(depth, shape, op, before, after, unchanged);
  }

  /** About how long it is in a hint. */
  public int hintBytes() {
    return HINT_OVERHEAD_BYTES + bytes;
  }

  static List<@Nullable String> values(TableFormat table, Tuple row) {
    List<@Nullable String> values = new ArrayList<>(table.slots().size());
    for (TableFormat.Slot slot : table.slots()) {
      values.add(slot.masked(row.get(slot.source())));
    }
    return values;
  }

  /** An old row. What its replica identity leaves out is null, and is never made up. */
  private static List<@Nullable String> oldValues(TableFormat table, Tuple row) {
    List<@Nullable String> values = new ArrayList<>(table.slots().size());
    for (TableFormat.Slot slot : table.slots()) {
      values.add(slot.masked(slot.inOldTuple() ? row.get(slot.source()) : null));
    }
    return values;
  }
}
