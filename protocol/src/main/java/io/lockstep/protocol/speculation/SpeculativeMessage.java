package io.lockstep.protocol.speculation;

import io.lockstep.protocol.RowEvent;
import java.util.List;

/**
 * A message that the source sends ahead of a transaction's ordinary copy, mostly while the
 * transaction is still running. A sink may drop any of them, since the ordinary copy always
 * follows.
 *
 * <p>Its record has an {@link RecordType#EXTRA} stamp. The stamp's unit gives the source epoch and
 * the xid, and begins where the target must be before the message is applied. The stamp's ordinal
 * counts the transaction's messages.
 */
public sealed interface SpeculativeMessage {
  /** Their topic is {@code <topic.prefix>} and this. Only its first partition is used. */
  String TOPIC_SUFFIX = ".lockstep-speculation";

  /**
   * Row changes, and the JSON of the table schemas that they are the transaction's first to use.
   */
  record Rows(List<String> schemas, List<Nested> rows) implements SpeculativeMessage {}

  /**
   * A row change after so many savepoints. Its schema id is an index into all of the transaction's
   * schemas.
   */
  record Nested(int depth, RowEvent event) {}

  /** The rows that are deeper than this are undone. */
  record Rollback(int depth) implements SpeculativeMessage {}

  /**
   * The transaction has committed with so many rows. The stamp's unit is now the transaction's own.
   */
  record Commit(int rows) implements SpeculativeMessage {}

  /**
   * All of a small transaction that has committed behind a speculated one. The stamp's unit is the
   * transaction's, and covers nothing else but heartbeats that say nothing of tables.
   *
   * @param schemas the JSON of the table schemas that no earlier one has used
   */
  record EarlyCopy(List<String> schemas, List<RowEvent> rows) implements SpeculativeMessage {}

  /** The rows so far are of no use. */
  record Abort() implements SpeculativeMessage {}
}
