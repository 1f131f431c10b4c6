package io.lockstep.protocol;

import java.util.List;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * A table as some of the stream's rows have it. A table schema is known by a hash of its content,
 * so it means the same in every epoch, and a sink may learn it from any copy.
 *
 * @param primaryKey the indexes of today's primary key, which may not have held for older rows
 * @param computed the generated columns whose values are not in the stream
 * @param ancestors the partitioned tables that this is a partition of, nearest first
 */
public record TableSchema(
    QualifiedName table,
    List<Column> columns,
    Identity identity,
    List<Integer> primaryKey,
    boolean deferrableKey,
    List<String> computed,
    List<QualifiedName> ancestors,
    Definition definition)
    implements ControlMessage {
  /**
   * What the source's catalog adds. Its SQL is for comparing and printing, and is never run.
   *
   * @param oid stays the same through a rename; or 0, if the writer did not say
   * @param ancestorOids those of the schema's ancestors
   * @param parentOids those of the tables that it inherits from, unless it is a partition
   * @param expressions how each generated column is computed
   * @param bound a partition's {@code FOR VALUES} clause, or nothing
   * @param numbers the columns' numbers, if the source follows renames without a reload; or none
   */
  public record Definition(
      long oid,
      List<Long> ancestorOids,
      List<Long> parentOids,
      Map<String, String> expressions,
      String bound,
      List<Integer> numbers) {
    public static final Definition UNKNOWN =
        new Definition(0, List.of(), List.of(), Map.of(), "", List.of());
  }

  public TableSchema(
      QualifiedName table,
      List<Column> columns,
      Identity identity,
      List<Integer> primaryKey,
      boolean deferrableKey,
      List<String> computed,
      List<QualifiedName> ancestors) {
    this(
        table,
        columns,
        identity,
        primaryKey,
        deferrableKey,
        computed,
        ancestors,
        Definition.UNKNOWN);
  }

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

  /** The names of the primary key's columns. */
  public List<String> keyNames() {
    return primaryKey.stream().map(column -> columns.get(column).name()).toList();
  }

  /** The table's name, and then its ancestors'. */
  public List<QualifiedName> nameAndAncestors() {
    return Stream.concat(Stream.of(table), ancestors.stream()).toList();
  }
}
