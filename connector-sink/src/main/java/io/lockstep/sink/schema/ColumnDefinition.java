package io.lockstep.sink.schema;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;

/**
 * A column of the target. Type names in SQL are as the server itself formats them.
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
}
