package io.lockstep.postgres.definition;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.TypeCompatibility;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Plans a column. One that is inherited is added, altered and dropped by its parent's statement.
 * Its type is changed only to one that holds every old value.
 */
final class ColumnPlanner implements KindPlanner {

  static String type(SchemaObject column) {
    return column.get("type")
        + (column.has("collation") ? " COLLATE " + column.get("collation") : "");
  }

  static String definition(SchemaObject column) {
    return column.get("identifier")
        + " "
        + type(column)
        + (column.has("generated")
            ? " GENERATED ALWAYS AS (%s) %s"
                .formatted(column.get("expression"), column.get("generated"))
            : "");
  }

  /**
   * A column that is added to a table comes with its default, so that it can be NOT NULL although
   * the table has rows.
   */
  @Override
  public List<String> create(SchemaObject column, Context context) {
    if (context.creates(requireNonNull(column.parent()))
        || (column.has("inherited") && context.inherits(column))) {
      return List.of();
    }
    return List.of(
        "ALTER TABLE %s ADD COLUMN %s%s"
            .formatted(
                column.get("table"),
                definition(column),
                context
                    .source()
                    .part(column.name(), ObjectKind.DEFAULT)
                    .map(value -> " DEFAULT " + value.get("expression"))
                    .orElse("")));
  }

  @Override
  public List<String> drop(SchemaObject column) {
    return List.of(
        "ALTER TABLE %s DROP COLUMN %s%s"
            .formatted(
                column.get("table"),
                column.has("inherited") ? "IF EXISTS " : "",
                column.get("identifier")));
  }

  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    String alter = "ALTER TABLE %s ALTER %s".formatted(to.get("table"), to.get("identifier"));
    boolean expressionDropped = "STORED".equals(from.find("generated")) && !to.has("generated");
    if ((!expressionDropped && (from.has("generated") || to.has("generated")))
        || !TypeCompatibility.holds(catalogType(to), catalogType(from))) {
      return Optional.empty();
    }
    List<String> statements = new ArrayList<>();
    if (expressionDropped) {
      statements.add(alter + " DROP EXPRESSION");
    }
    if (displacesDependents(from, to)) {
      statements.add(alter + " TYPE " + type(to));
    }
    return Optional.of(statements);
  }

  @Override
  public boolean displacesDependents(SchemaObject from, SchemaObject to) {
    return !from.agreesOn(to, "type", "collation");
  }

  private static Column.Type catalogType(SchemaObject column) {
    return new Column.Type(
        new QualifiedName(column.get("typnamespace"), column.get("typname")),
        Integer.parseInt(column.get("typmod")));
  }
}
