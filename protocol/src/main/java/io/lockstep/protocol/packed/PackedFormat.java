package io.lockstep.protocol.packed;

import java.util.Arrays;

/**
 * The value of a packed record, format 1. Numbers are varints, and a text is its length and its
 * UTF-8.
 *
 * <pre>
 * record = 0x80 'L' 'P' 1, the stream's name, the count of changes, the count of values, entry...
 * entry  = 'B' commit LSN, xid, microseconds    a transaction begins
 *        | 'T' schema id, in 8 bytes            the table of the changes that follow
 *        | 'V' text                             the row version of the next change
 *        | 'c' row | 'd' row | 'u' row          an insert; a delete; an update that keeps its key
 *        | 'U' row row                          an update, with its old row first
 * row    = the count of columns, value...
 * value  = 0 for null | 1 for unchanged | its length plus 2, and its UTF-8
 * </pre>
 *
 * <p>The numbers of a 'B' are zigzag differences from those of the last, or from 0. A record that
 * starts with one has only whole transactions, is all of its unit, and ends with the transaction of
 * its stamp. Any other has rows of its stamp's unit.
 */
public final class PackedFormat {
  /** What follows {@code topic.prefix} in the name of the topic. */
  public static final String TOPIC_SUFFIX = ".lockstep-packed";

  /** The field that has the bytes, if the converter takes structs. */
  public static final String FIELD = "rows";

  /**
   * Its first byte starts no UTF-8 text, so neither JSON nor a value that was treated as text can
   * pass for a record.
   */
  static final byte[] MAGIC = {(byte) 0x80, 'L', 'P'};

  static final int VERSION = 1;

  static final char BEGIN = 'B';
  static final char TABLE = 'T';
  static final char ROW_VERSION = 'V';
  static final char INSERT = 'c';
  static final char DELETE = 'd';
  static final char UPDATE = 'u';
  static final char UPDATE_WITH_OLD = 'U';

  static final int NULL = 0;
  static final int UNCHANGED = 1;
  static final int LENGTH_BIAS = 2;

  private PackedFormat() {}

  public static boolean isPacked(byte[] value) {
    return value.length > MAGIC.length
        && Arrays.equals(value, 0, MAGIC.length, MAGIC, 0, MAGIC.length);
  }
}
