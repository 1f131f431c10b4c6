package io.lockstep.protocol.packed;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.protocol.ByteBuilder;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;

/** Writes values in the {@link PackedFormat}, one after another. One thread owns it. */
final class PackedWriter {
  private static final int CAPACITY = 1 << 12;

  /** A larger buffer is not kept for the next record. */
  private static final int KEPT_BYTES = 1 << 20;

  private ByteBuilder entries = new ByteBuilder(CAPACITY);

  /** The id in each TABLE entry. */
  private final List<Long> schemaIds = new ArrayList<>();

  private PackedTransaction last = PackedTransaction.ZERO;
  private int changes;
  private int values;

  boolean isEmpty() {
    return changes == 0;
  }

  /** Its length, or more for narrow rows, which take far more memory once they are read. */
  int weight() {
    return Math.max(entries.size(), 16 * changes);
  }

  PackedTransaction lastTransaction() {
    return last;
  }

  List<Long> schemaIds() {
    return schemaIds.stream().distinct().toList();
  }

  void add(RowEvent event) {
    if (!isAtTable(event.schemaId())) {
      schemaIds.add(event.schemaId());
      entries
          .append(PackedFormat.TABLE)
          .append(ByteBuffer.allocate(Long.BYTES).putLong(event.schemaId()).array());
    }
    if (!event.version().isEmpty()) {
      text(entries.append(PackedFormat.ROW_VERSION), event.version());
    }
    entries.append(
        switch (event.op()) {
          case INSERT -> PackedFormat.INSERT;
          case DELETE -> PackedFormat.DELETE;
          case UPDATE ->
              event.before() == null ? PackedFormat.UPDATE : PackedFormat.UPDATE_WITH_OLD;
          default ->
              throw new IllegalStateException("A packed record has no entry for " + event.op());
        });
    if (event.before() != null) {
      row(event.before().encoded());
    }
    if (event.after() != null) {
      row(event.after().encoded());
    }
    changes++;
  }

  private boolean isAtTable(long schemaId) {
    return !schemaIds.isEmpty() && schemaIds.get(schemaIds.size() - 1) == schemaId;
  }

  private void row(Row row) {
    int size = row.size();
    values += size;
    entries.appendVarint(size);
    for (int column = 0; column < size; column++) {
      if (!row.has(column)) {
        entries.append(PackedFormat.UNCHANGED);
      } else if (row.isNull(column)) {
        entries.append(PackedFormat.NULL);
      } else {
        row.appendTo(
            entries.appendVarint((long) row.length(column) + PackedFormat.LENGTH_BIAS), column);
      }
    }
  }

  /** Adds a whole transaction, by moving its changes here from another writer. */
  void add(PackedTransaction transaction, PackedWriter rows) {
    entries
        .append(PackedFormat.BEGIN)
        .appendVarint(zigzag(transaction.commitLsn() - last.commitLsn()))
        .appendVarint(zigzag(transaction.xid() - last.xid()))
        .appendVarint(zigzag(transaction.micros() - last.micros()));
    last = transaction;
    int repeated = isAtTable(rows.schemaIds.get(0)) ? 1 : 0;
    entries.append(rows.entries, repeated * (1 + Long.BYTES));
    for (int i = repeated; i < rows.schemaIds.size(); i++) {
      schemaIds.add(rows.schemaIds.get(i));
    }
    changes += rows.changes;
    values += rows.values;
    rows.clear();
  }

  private static long zigzag(long number) {
    return (number << 1) ^ (number >> 63);
  }

  private static void text(ByteBuilder out, String text) {
    byte[] utf8 = text.getBytes(UTF_8);
    out.appendVarint(utf8.length).append(utf8);
  }

  /** Returns the value, and begins the next. */
  byte[] finish(String stream) {
    ByteBuilder out = new ByteBuilder(entries.size() + stream.length() + 32);
    text(out.append(PackedFormat.MAGIC).append(PackedFormat.VERSION), stream);
    out.appendVarint(changes).appendVarint(values).append(entries, 0);
    clear();
    return out.toArray();
  }

  private void clear() {
    if (entries.size() > KEPT_BYTES) {
      entries = new ByteBuilder(CAPACITY);
    }
    entries.truncate(0);
    schemaIds.clear();
    last = PackedTransaction.ZERO;
    changes = 0;
    values = 0;
  }
}
