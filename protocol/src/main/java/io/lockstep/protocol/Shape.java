package io.lockstep.protocol;

import java.util.List;
import java.util.stream.IntStream;

/**
 * A table as some of the stream's rows have it. A shape is known by a hash of its content, so it
 * means the same in every run, and a sink may learn it from any copy.
 *
 * @param primaryKey the indexes of today's primary key, which may not have held for older rows
 * @param computed the generated columns whose values are not in the stream
 * @param ancestors the partitioned tables that this is a partition of, nearest first
 */
public record Shape(
    Name table,
    List<Column> columns,
    Identity identity,
    List<Integer> primaryKey,
    boolean deferrableKey,
    List<String> computed,
    List<Name> ancestors)
    implements Message {

  /** How an update or a delete says which row it means. */
  public enum Identity {
    /** By the identifying columns, which are unique. */
    KEY,
    /** By all of its old values. The table is a multiset. */
    FULL,
    /** It cannot: the table only has inserts. */
    NONE
  }

  /** The indexes of the columns that say which row is meant. */
  public List<Integer> identifying() {
    return IntStream.range(0, columns.size())
        .filter(i -> columns.get(i).identifying())
        .boxed()
        .toList();
  }
}
