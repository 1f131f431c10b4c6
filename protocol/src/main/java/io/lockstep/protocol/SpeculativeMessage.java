package io.lockstep.protocol;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * News of a transaction ahead of its ordinary unit, mostly of one that is still running. Its record
 * has an {@link RecordType#EXTRA} stamp, whose unit gives the run and the xid, and begins where the
 * target must be before the hint is used. The stamp's ordinal counts the transaction's hints. A
 * sink may throw any hint away.
 */
public sealed interface SpeculativeMessage {
  /** The hints' topic is {@code <topic.prefix>} and this. Only its first partition is used. */
  String TOPIC_SUFFIX = ".lockstep-speculation";

  /** Row changes, and the shapes that they are the transaction's first to use. */
  record Rows(List<String> shapes, List<Row> rows) implements SpeculativeMessage {}

  /**
   * One row change, with its values as an envelope has them.
   *
   * @param depth how many savepoints it lies behind
   * @param shape an index into all of the transaction's shapes
   */
  record Row(
      int depth,
      int shape,
      RecordType op,
      @Nullable List<@Nullable String> before,
      @Nullable List<@Nullable String> after,
      List<Integer> unchanged) {}

  /** The rows that are deeper than this are undone. */
  record Rollback(int depth) implements SpeculativeMessage {}

  /** The stamp's unit is the transaction's, and the rows that stand have its effect. */
  record Commit(int rows) implements SpeculativeMessage {}

  /**
   * All of a small transaction that has committed, ahead of its ordinary copy. The stamp's unit is
   * the transaction's, and covers nothing else but heartbeats that say nothing of tables.
   *
   * @param shapeIds what the rows' shapes are indexes into. Only the first preview to use one
   *     describes it.
   */
  record Preview(List<Long> shapeIds, Rows rows) implements SpeculativeMessage {}

  /** The rows are of no use. If the transaction commits, its unit comes all the same. */
  record Abort() implements SpeculativeMessage {}
}
