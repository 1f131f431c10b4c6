package io.lockstep.sink.debezium;

import io.lockstep.protocol.QualifiedName;
import org.jspecify.annotations.Nullable;

/**
 * What an envelope says besides its rows. A number that it lacks is 0.
 *
 * @param stream the connector's {@code topic.prefix}
 * @param previous where the transaction before it ended
 * @param order its place in its transaction
 */
record EnvelopeMetadata(
    String stream,
    QualifiedName table,
    String op,
    String snapshot,
    long xid,
    long previous,
    long lsn,
    long order) {

  /** The metadata of a value, or null if it is no envelope. */
  static @Nullable EnvelopeMetadata of(@Nullable Object value) {
    Object source = PayloadReader.get(value, "source");
    Object stream = PayloadReader.get(source, "name");
    Object op = PayloadReader.get(value, "op");
    if (stream == null || op == null) {
      return null;
    }
    // This is ["123","456"], where the first may be null.
    String sequence = String.valueOf(PayloadReader.get(source, "sequence"));
    return new EnvelopeMetadata(
        stream.toString(),
        new QualifiedName(
            String.valueOf(PayloadReader.get(source, "schema")),
            String.valueOf(PayloadReader.get(source, "table"))),
        op.toString(),
        String.valueOf(PayloadReader.get(source, "snapshot")),
        PayloadReader.number(source, "txId"),
        sequence.startsWith("[\"") ? Long.parseLong(sequence, 2, sequence.indexOf('"', 2), 10) : 0,
        PayloadReader.number(source, "lsn"),
        PayloadReader.number(PayloadReader.get(value, "transaction"), "total_order"));
  }
}
