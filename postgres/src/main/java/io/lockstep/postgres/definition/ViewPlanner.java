package io.lockstep.postgres.definition;

import io.lockstep.protocol.JsonValue;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Plans a view or a materialized view. A followed one is changed in place where the server allows
 * that, since other views may be built on it.
 */
final class ViewPlanner implements KindPlanner {
  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    if (!to.has("followed") || !from.has("columns") || !to.has("columns")) {
      return Optional.empty();
    }
    List<String> types = columns(from, 1);
    if (!columns(to, 1).stream().limit(types.size()).toList().equals(types)) {
      return Optional.empty();
    }
    List<String> before = columns(from, 0);
    List<String> after = columns(to, 0);
    List<String> statements = new ArrayList<>();
    for (int i = 0; i < before.size(); i++) {
      if (!before.get(i).equals(after.get(i))) {
        // Every column steps aside first, as two may swap their names.
        statements.add(0, renamed(to, before.get(i), ObjectName.temporary(i)));
        statements.add(renamed(to, ObjectName.temporary(i), after.get(i)));
      }
    }
    if (!to.has("materialized")) {
      statements.add("CREATE OR REPLACE" + to.get("create").substring("CREATE".length()));
    }
    return statements.isEmpty() ? Optional.empty() : Optional.of(statements);
  }

  private static String renamed(SchemaObject view, String from, String to) {
    return "ALTER TABLE %s RENAME COLUMN %s TO %s".formatted(view.get("view"), from, to);
  }

  /** The columns' identifiers for 0, or their types for 1. */
  private static List<String> columns(SchemaObject view, int field) {
    return JsonValue.parse(view.get("columns")).each(column -> column.at(field).text());
  }
}
