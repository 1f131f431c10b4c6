package io.lockstep.postgres.catalog;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import java.util.Set;

/**
 * A column as the catalog has it. Type names in SQL are as the server itself formats them.
 *
 * @param base the type under any domains
 * @param baseSql that type without its modifier, so that a cast to it cuts nothing off
 * @param exactSql that type with its modifier
 * @param scalar whether that type is built in, and has arrays with the usual syntax
 * @param alwaysIdentity whether UPDATE refuses to set it
 * @param expression how it is generated, or nothing
 */
public record ColumnDefinition(
    String name,
    Column.Type base,
    String baseSql,
    String exactSql,
    boolean scalar,
    boolean array,
    boolean domain,
    boolean notNull,
    boolean generated,
    boolean alwaysIdentity,
    String expression) {
  public String sql() {
    return QualifiedName.quote(name);
  }

  /** Whether a sum of its values is the same in any order, which a float's is not. */
  public boolean addsExactly() {
    return Set.of("int2", "int4", "int8", "numeric").contains(base.name().name());
  }

  /**
   * A condition that the column, after a prefix such as {@code t.}, prints differently from one
   * parameter.
   */
  public String differsSql(String prefix) {
    return "ROW(%s%s)::text <> ROW(?::text::%s)::text".formatted(prefix, sql(), exactSql);
  }
}
