package io.lockstep.postgres.definition;

import static java.util.Objects.requireNonNullElse;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Plans a table. Like pg_dump, it creates a partition on its own, to be attached later. */
final class TablePlanner implements KindPlanner {
  @Override
  public List<String> create(SchemaObject table, Context context) {
    List<String> columns = new ArrayList<>();
    List<String> parents = new ArrayList<>();
    for (SchemaObject part : context.source().parts(table.name())) {
      Optional<SchemaObject> notNull =
          context
              .source()
              .part(part.name(), ObjectKind.NOT_NULL)
              .filter(each -> NotNullPlanner.isInline(each, context));
      if (part.kind() == ObjectKind.COLUMN && part.has("local")) {
        columns.add(
            "\n  "
                + ColumnPlanner.definition(part)
                + notNull.map(NotNullPlanner::clause).orElse(""));
      } else if (notNull.isPresent()) {
        columns.add("\n " + NotNullPlanner.clause(notNull.get()) + " " + part.get("identifier"));
      } else if (part.kind() == ObjectKind.INHERITANCE
          && !InheritancePlanner.isLinkedLater(table.name(), context)) {
        parents.add(part.get("parent"));
      }
    }
    return List.of(
        "CREATE %sTABLE %s (%s\n)%s%s%s"
            .formatted(
                table.has("unlogged") ? "UNLOGGED " : "",
                table.get("table"),
                String.join(",", columns),
                parents.isEmpty() ? "" : " INHERITS (" + String.join(", ", parents) + ")",
                table.has("expression") ? " PARTITION BY " + table.get("expression") : "",
                table.has("method") ? " USING " + table.get("method") : ""));
  }

  @Override
  public List<String> drop(SchemaObject table) {
    return List.of("DROP TABLE " + table.get("table"));
  }

  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    if (!from.agreesOn(to, "expression")) {
      return Optional.empty();
    }
    List<String> actions = new ArrayList<>();
    if (!from.agreesOn(to, "unlogged")) {
      actions.add(to.has("unlogged") ? "UNLOGGED" : "LOGGED");
    }
    if (!from.agreesOn(to, "method")) {
      actions.add("ACCESS METHOD " + requireNonNullElse(to.find("method"), "heap"));
    }
    return Optional.of(
        actions.stream()
            .map(action -> "ALTER TABLE " + to.get("table") + " SET " + action)
            .toList());
  }
}
