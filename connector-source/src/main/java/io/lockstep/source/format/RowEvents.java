package io.lockstep.source.format;

import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.TableSchema;
import io.lockstep.source.wal.WalMessage;
import java.util.BitSet;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Turns the WAL's row changes into the stream's, by applying the filters, the masks and {@code
 * update.columns}.
 */
public final class RowEvents {
  private RowEvents() {}

  /** {@code placeholder} stands for a TOASTed value that the server did not send. */
  public static RowEvent of(
      TableFormat table, WalMessage.RowChange change, String placeholder, String version) {
    Row before = change.before();
    Row after = change.after();
    if (after == null || change.op() == RecordType.INSERT) {
      return new RowEvent(
          change.op(),
          table.schemaId(),
          before == null ? null : oldValues(table, before),
          after == null ? null : values(table, after),
          version);
    }
    boolean changedOnly =
        table.changedOnly() && (before == null || !changesKey(table, before, after));
    boolean keyIsEnough =
        changedOnly
            && table.schema().identity() == TableSchema.Identity.KEY
            && before != null
            && !changesIdentity(table, before, after);
    return new RowEvent(
        change.op(),
        table.schemaId(),
        before == null || keyIsEnough ? null : oldValues(table, before),
        newValues(table, before, after, changedOnly, placeholder),
        version);
  }

  /** Whether an insert lacks TOASTed values, as when a row filter made it from an update. */
  public static boolean lacksValues(TableFormat table, WalMessage.RowChange change) {
    Row after = change.after();
    return change.op() == RecordType.INSERT
        && after != null
        && !after.hasAll()
        && table.columns().stream().anyMatch(column -> !after.has(column.source()));
  }

  /** Whether an update changes the record's key, and so is sent as a delete and a create. */
  static boolean changesKey(TableFormat table, Row before, Row after) {
    for (TableFormat.SentColumn column : table.key()) {
      if (column.inOldTuple() && differs(column.source(), before, after)) {
        return true;
      }
    }
    return false;
  }

  private static boolean changesIdentity(TableFormat table, Row before, Row after) {
    for (int column : table.schema().primaryKey()) {
      if (differs(table.columns().get(column).source(), before, after)) {
        return true;
      }
    }
    return false;
  }

  private static boolean differs(int field, Row before, Row after) {
    return after.has(field) && !before.sameValue(field, after);
  }

  /**
   * An updated row, from which the values that the server did not send, or that {@code changedOnly}
   * leaves out, are absent.
   */
  private static Row newValues(
      TableFormat table, @Nullable Row before, Row after, boolean changedOnly, String placeholder) {
    if (!changedOnly && after.hasAll()) {
      return values(table, after);
    }
    @Nullable String[] values = new String[table.columns().size()];
    BitSet unchanged = new BitSet();
    for (int i = 0; i < values.length; i++) {
      TableFormat.SentColumn column = table.columns().get(i);
      int field = column.source();
      Row old = column.inOldTuple() ? before : null;
      if (old == null && !after.has(field)) {
        unchanged.set(i);
        values[i] = placeholder;
      } else if (old != null
          && changedOnly
          && !table.schema().primaryKey().contains(i)
          && !differs(field, old, after)) {
        unchanged.set(i);
      } else {
        values[i] =
            column.masked(old != null && !after.has(field) ? old.get(field) : after.get(field));
      }
    }
    return new Row(values, unchanged);
  }

  /** The insert of a row that a snapshot has. */
  public static RowEvent read(TableFormat table, Row row) {
    return new RowEvent(RecordType.INSERT, table.schemaId(), null, values(table, row), "");
  }

  private static Row values(TableFormat table, Row row) {
    return table.unmasked() == null
        ? select(table.columns(), row, false)
        : row.select(table.unmasked().ofNew);
  }

  /** The record key of a row. A TOASTed value that an update left out is taken from the old row. */
  static Row key(TableFormat table, Row row, @Nullable Row old) {
    @Nullable String[] values = new String[table.key().size()];
    for (int i = 0; i < values.length; i++) {
      TableFormat.SentColumn column = table.key().get(i);
      values[i] =
          column.masked((old == null || row.has(column.source()) ? row : old).get(column.source()));
    }
    return new Row(values);
  }

  /** An old row. What its replica identity leaves out is null, and is never made up. */
  private static Row oldValues(TableFormat table, Row row) {
    return table.unmasked() == null
        ? select(table.columns(), row, true)
        : row.select(table.unmasked().ofOld);
  }

  private static Row select(List<TableFormat.SentColumn> columns, Row row, boolean old) {
    @Nullable String[] values = new String[columns.size()];
    for (int i = 0; i < values.length; i++) {
      TableFormat.SentColumn column = columns.get(i);
      values[i] = column.masked(old && !column.inOldTuple() ? null : row.get(column.source()));
    }
    return new Row(values);
  }
}
