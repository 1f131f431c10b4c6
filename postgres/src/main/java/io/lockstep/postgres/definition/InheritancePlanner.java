package io.lockstep.postgres.definition;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Set;

/** Plans a child table's link to its parent. A new table usually has it in its CREATE TABLE. */
final class InheritancePlanner implements KindPlanner {
  @Override
  public List<String> create(SchemaObject link, Context context) {
    String child = requireNonNull(link.parent());
    return context.creates(child) && !isLinkedLater(child, context)
        ? List.of()
        : List.of(link.get("create"));
  }

  /**
   * Whether a table defines all that it inherits itself. INHERITS would then only put its columns
   * in another order.
   */
  static boolean isLinkedLater(String table, Context context) {
    return context.source().withParts(List.of(table)).stream()
        .map(name -> requireNonNull(context.source().find(name)))
        .filter(
            part ->
                Set.of(ObjectKind.COLUMN, ObjectKind.NOT_NULL, ObjectKind.CONSTRAINT)
                    .contains(part.kind()))
        .allMatch(part -> part.has("local"));
  }
}
