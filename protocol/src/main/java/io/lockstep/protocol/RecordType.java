package io.lockstep.protocol;

/**
 * What one record means to a sink. The letters are part of the stamp's format.
 *
 * <p>A sink stops at a letter that it does not know, but skips a control message that it does not
 * know. So whatever changes the target must be a new type, and never only a new control message.
 */
public enum RecordType {
  INSERT('c'),
  UPDATE('u'),
  DELETE('d'),
  /** The delete half of a key change. The next record is its {@link #NEW_KEY}. */
  OLD_KEY('k'),
  NEW_KEY('n'),
  /** A truncate of one table. Consecutive ones were a single TRUNCATE statement. */
  TRUNCATE('t'),
  /** The table's rows follow, and take the place of those that the stream put there before. */
  LOAD('l'),
  /** The table has this schema from here on. */
  DESCRIBE('s'),
  /** Many row changes, in the packed format. */
  PACKED('p'),

  /** A piece of a schema event, as {@link SchemaEventSigner} packs it. */
  SCHEMA('e'),
  /** A {@code StageMessage}: part of a reload beside the stream. */
  STAGE('g'),
  /**
   * The unit's last record, if the stream lacks some table's rows until a reload. A sink that
   * follows schema events commits the unit only together with the next one that has no such record.
   */
  HOLD('h'),
  /** A control message, or nothing: it only takes up its place in the unit. */
  NOTE('o'),
  /** For other consumers only, such as a tombstone. It has no place in the unit. */
  EXTRA('x');

  final char letter;

  RecordType(char letter) {
    this.letter = letter;
  }

  /** Whether the record has row values, in a Debezium envelope. */
  public boolean hasRow() {
    return this == INSERT || this == UPDATE || this == DELETE || this == OLD_KEY || this == NEW_KEY;
  }

  /** Whether the next record may belong with this one, so that no chunk ends between the two. */
  public boolean continuesInNext() {
    return this == OLD_KEY || this == TRUNCATE || this == LOAD;
  }
}
