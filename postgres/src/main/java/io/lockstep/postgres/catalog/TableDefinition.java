package io.lockstep.postgres.catalog;

import io.lockstep.protocol.QualifiedName;
import java.util.List;
import java.util.Map;

/**
 * A table as the catalog has it.
 *
 * @param kind its {@code relkind}
 * @param ancestors the tables that it inherits from or is a partition of, nearest first
 * @param replicaTriggers whether it has triggers that fire on a replica
 * @param unwantedTriggers whether foreign keys or ordinary triggers would fire in this session
 * @param mayCallFunctions whether the database has functions that could depend on the search path
 */
public record TableDefinition(
    QualifiedName name,
    char kind,
    boolean partition,
    boolean hasChildren,
    List<QualifiedName> ancestors,
    Map<String, ColumnDefinition> columns,
    List<Index> indexes,
    boolean replicaTriggers,
    boolean unwantedTriggers,
    boolean mayCallFunctions) {

  /**
   * The leading plain columns of a B-tree over every row, each with its equality operator.
   *
   * @param unique whether no two rows are ever equal in these columns
   */
  public record Index(List<String> columns, List<String> operators, boolean unique) {}

  public boolean isPartitioned() {
    return kind == 'p';
  }

  /** The table as a FROM item: with its partitions, but without tables that inherit from it. */
  public String rows() {
    return isPartitioned() ? name.sql() : "ONLY " + name.sql();
  }
}
