package io.lockstep.postgres.definition;

import java.util.List;
import java.util.Optional;

/**
 * Plans a field of a composite type. Its type cannot be changed while a column uses the composite.
 */
final class AttributePlanner implements KindPlanner {
  @Override
  public List<String> create(SchemaObject attribute, Context context) {
    return List.of(statement("ADD", attribute) + " " + ColumnPlanner.type(attribute));
  }

  @Override
  public List<String> drop(SchemaObject attribute) {
    return List.of(statement("DROP", attribute));
  }

  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    return to.has("followed")
        ? Optional.of(List.of(statement("ALTER", to) + " TYPE " + ColumnPlanner.type(to)))
        : Optional.empty();
  }

  private static String statement(String verb, SchemaObject attribute) {
    return "ALTER TYPE %s %s ATTRIBUTE %s"
        .formatted(attribute.get("of"), verb, attribute.get("identifier"));
  }
}
