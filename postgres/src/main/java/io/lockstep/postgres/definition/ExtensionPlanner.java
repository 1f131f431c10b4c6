package io.lockstep.postgres.definition;

import java.util.List;
import java.util.Optional;

/** Plans an extension. Like pg_dump, it takes the target's default version. */
final class ExtensionPlanner implements KindPlanner {
  @Override
  public List<String> create(SchemaObject extension, Context context) {
    return List.of(
        "CREATE EXTENSION %s SCHEMA %s"
            .formatted(extension.get("identifier"), extension.get("schema")));
  }

  @Override
  public List<String> drop(SchemaObject extension) {
    return List.of("DROP EXTENSION " + extension.get("identifier"));
  }

  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    return Optional.of(
        List.of(
            "ALTER EXTENSION %s SET SCHEMA %s".formatted(to.get("identifier"), to.get("schema"))));
  }
}
