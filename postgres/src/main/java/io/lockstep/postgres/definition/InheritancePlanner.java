package io.lockstep.postgres.definition;

import static java.util.Objects.requireNonNull;

import java.util.List;

/** Plans a child table's link to its parent. A new table has it in its CREATE TABLE. */
final class InheritancePlanner implements KindPlanner {
  @Override
  public List<String> create(SchemaObject link, Context context) {
    return context.creates(requireNonNull(link.parent())) ? List.of() : List.of(link.get("create"));
  }
}
