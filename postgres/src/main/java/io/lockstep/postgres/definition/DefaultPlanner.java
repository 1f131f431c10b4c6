package io.lockstep.postgres.definition;

import java.util.List;
import java.util.Optional;

/** Plans the default of a column or a domain. */
final class DefaultPlanner implements KindPlanner {
  @Override
  public List<String> create(SchemaObject value, Context context) {
    return set(value);
  }

  @Override
  public List<String> drop(SchemaObject value) {
    return List.of(value.get("alter") + " DROP DEFAULT");
  }

  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    return Optional.of(set(to));
  }

  private static List<String> set(SchemaObject value) {
    return List.of(value.get("alter") + " SET DEFAULT " + value.get("expression"));
  }
}
