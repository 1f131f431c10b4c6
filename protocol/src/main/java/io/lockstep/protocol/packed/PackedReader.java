package io.lockstep.protocol.packed;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import java.nio.ByteBuffer;
import java.util.BitSet;

/**
 * Reads one value in the {@link PackedFormat}. The rows that it gives share the value's bytes.
 * Whatever is wrong with those, it throws an {@link IllegalArgumentException} that says so.
 */
public final class PackedReader {
  /** Takes a record's entries, in order. */
  public interface Handler {
    default void begin(PackedTransaction transaction) {
      throw new IllegalArgumentException("it has transactions inside another unit");
    }

    void change(RowEvent event);
  }

  private static final int CHANGE_BYTES = 128;
  private static final int VALUE_BYTES = 10;

  private final byte[] bytes;
  private final String stream;
  private final int changes;
  private final int values;
  private int at;

  /** Reads the header. */
  public PackedReader(byte[] bytes) {
    this.bytes = bytes;
    if (!PackedFormat.isPacked(bytes)) {
      throw new IllegalArgumentException("it does not start as a packed record does");
    }
    at = PackedFormat.MAGIC.length;
    int version = next();
    if (version != PackedFormat.VERSION) {
      throw new IllegalArgumentException(
          "it is packed in format "
              + version
              + ", and this release reads format "
              + PackedFormat.VERSION
              + ". Upgrade the sink plugin to the source's release");
    }
    stream = text();
    changes = count();
    values = count();
  }

  /** The source's {@code topic.prefix}. */
  public String stream() {
    return stream;
  }

  /** About how much memory the record takes once it is read. */
  public int heapBytes() {
    return (int)
        Math.min(
            Integer.MAX_VALUE / 2,
            bytes.length + (long) CHANGE_BYTES * changes + (long) VALUE_BYTES * values);
  }

  /** Before {@link #read}: whether the record has whole transactions. */
  public boolean hasTransactions() {
    return at < bytes.length && bytes[at] == PackedFormat.BEGIN;
  }

  public void read(Handler handler) {
    boolean hasTransactions = hasTransactions();
    PackedTransaction transaction = PackedTransaction.ZERO;
    long schemaId = 0;
    String version = "";
    int read = 0;
    while (at < bytes.length) {
      int tag = next();
      if (tag == PackedFormat.BEGIN && hasTransactions) {
        transaction =
            new PackedTransaction(
                transaction.commitLsn() + difference(),
                transaction.xid() + difference(),
                transaction.micros() + difference());
        handler.begin(transaction);
      } else if (tag == PackedFormat.TABLE) {
        schemaId = ByteBuffer.wrap(bytes).getLong(skip(Long.BYTES));
      } else if (tag == PackedFormat.ROW_VERSION) {
        version = text();
      } else {
        handler.change(change(tag, schemaId, version));
        version = "";
        read++;
      }
    }
    if (read != changes) {
      throw damaged();
    }
  }

  private RowEvent change(int tag, long schemaId, String version) {
    return switch (tag) {
      case PackedFormat.INSERT -> new RowEvent(RecordType.INSERT, schemaId, null, row(), version);
      case PackedFormat.DELETE -> new RowEvent(RecordType.DELETE, schemaId, row(), null, version);
      case PackedFormat.UPDATE -> new RowEvent(RecordType.UPDATE, schemaId, null, row(), version);
      case PackedFormat.UPDATE_WITH_OLD ->
          new RowEvent(RecordType.UPDATE, schemaId, row(), row(), version);
      default -> throw damaged();
    };
  }

  private Row row() {
    int size = count();
    int[] ranges = new int[2 * size];
    BitSet absent = null;
    for (int column = 0; column < size; column++) {
      long value = varint();
      if (value == PackedFormat.UNCHANGED) {
        absent = absent == null ? new BitSet() : absent;
        absent.set(column);
      }
      boolean isNull = value == PackedFormat.NULL || value == PackedFormat.UNCHANGED;
      ranges[2 * column] = isNull ? Row.NULL : skip(value - PackedFormat.LENGTH_BIAS);
      ranges[2 * column + 1] = isNull ? Row.NULL : at;
    }
    return Row.ofBytes(bytes, ranges, absent);
  }

  private String text() {
    int length = count();
    return new String(bytes, skip(length), length, UTF_8);
  }

  /**
   * Reads a number of things that each take a byte at least, so that a damaged one cannot cost
   * memory.
   */
  private int count() {
    long count = varint();
    if (count < 0 || count > bytes.length - at) {
      throw damaged();
    }
    return (int) count;
  }

  private long difference() {
    long zigzag = varint();
    return (zigzag >>> 1) ^ -(zigzag & 1);
  }

  private long varint() {
    long number = 0;
    for (int shift = 0; shift < Long.SIZE; shift += 7) {
      int part = next();
      number |= (long) (part & 0x7F) << shift;
      if (part < 0x80) {
        return number;
      }
    }
    throw damaged();
  }

  private int next() {
    return bytes[skip(1)] & 0xFF;
  }

  /** Passes so many bytes, and returns where they start. */
  private int skip(long length) {
    if (length < 0 || length > bytes.length - at) {
      throw damaged();
    }
    at += (int) length;
    return at - (int) length;
  }

  private IllegalArgumentException damaged() {
    return new IllegalArgumentException("it is cut short or damaged at byte " + at);
  }
}
