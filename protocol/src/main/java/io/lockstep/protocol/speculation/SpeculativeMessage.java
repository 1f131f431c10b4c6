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
  /** Follows {@code topic.prefix} in the speculation topic's name. Only partition 0 is used. */
  String TOPIC_SUFFIX = ".lockstep-speculation";

  /** Row changes, and the JSON of any table schemas that the transaction has not used before. */
  record Rows(List<String> schemas, List<Nested> rows) implements SpeculativeMessage {}

  /**
   * A row change inside {@code depth} savepoints. Its schema id is an index into all of the
   * transaction's schemas.
   */
  record Nested(int depth, RowEvent event) {}

  /** A rollback to a savepoint: undoes the rows whose depth is greater than {@code depth}. */
  record Rollback(int depth) implements SpeculativeMessage {}

  /** The transaction has committed, with this row count. The stamp's unit is now its own. */
  record Commit(int rows) implements SpeculativeMessage {}

  /**
   * All of a small transaction that has committed behind a speculated one. The stamp's unit is the
   * transaction's, and covers nothing else but heartbeats that say nothing of tables.
   *
   * @param schemas the JSON of the table schemas that no earlier early copy has used
   */
  record EarlyCopy(List<String> schemas, List<RowEvent> rows) implements SpeculativeMessage {}

  /** Ends the speculation: the sink rolls back the rows sent so far. */
  record Abort() implements SpeculativeMessage {}
}
