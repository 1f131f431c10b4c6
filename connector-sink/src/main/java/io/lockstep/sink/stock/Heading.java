package io.lockstep.sink.stock;

import io.lockstep.protocol.Name;
import org.jspecify.annotations.Nullable;

/**
 * What an envelope says besides its rows. A number that it lacks is 0.
 *
 * @param stream the connector's {@code topic.prefix}
 * @param previous where the transaction before it ended
 * @param order its place in its transaction
 */
record Heading(
    String stream,
    Name table,
    String op,
    String snapshot,
    long xid,
    long previous,
    long lsn,
    long order) {

  /** The heading of a value, or null if it is no envelope. */
  static @Nullable Heading of(@Nullable Object value) {
    Object source = Documents.get(value, "source");
    Object stream = Documents.get(source, "name");
    Object op = Documents.get(value, "op");
    if (stream == null || op == null) {
      return null;
    }
    // This is ["123","456"], where the first may be null.
    String sequence = String.valueOf(Documents.get(source, "sequence"));
    return new Heading(
        stream.toString(),
        new Name(
            String.valueOf(Documents.get(source, "schema")),
            String.valueOf(Documents.get(source, "table"))),
        op.toString(),
        String.valueOf(Documents.get(source, "snapshot")),
        Documents.number(source, "txId"),
        sequence.startsWith("[\"") ? Long.parseLong(sequence, 2, sequence.indexOf('"', 2), 10) : 0,
        Documents.number(source, "lsn"),
        Documents.number(Documents.get(value, "transaction"), "total_order"));
  }
}
