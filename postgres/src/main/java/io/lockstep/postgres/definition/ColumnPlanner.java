package io.lockstep.postgres.definition;

import static java.util.Objects.requireNonNull;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * Plans a column. One that is inherited is added, altered and dropped by its parent's statement.
 */
final class ColumnPlanner implements KindPlanner {
  private static final String MODIFIER = "\\(\\d+(,-?\\d+)?\\)";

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
    if (!expressionDropped && (from.has("generated") || to.has("generated"))) {
      return Optional.empty();
    }
    List<String> statements = new ArrayList<>();
    if (expressionDropped) {
      statements.add(alter + " DROP EXPRESSION");
    }
    if (displacesDependents(from, to)) {
      statements.add("%s TYPE %s%s".formatted(alter, type(to), using(from, to)));
    }
    return Optional.of(from.has("inherited") && to.has("inherited") ? List.of() : statements);
  }

  @Override
  public boolean displacesDependents(SchemaObject from, SchemaObject to) {
    return !from.agreesOn(to, "type", "collation");
  }

  /**
   * Converts through text, which fails on a value that the new type cannot hold, where a cast may
   * round it or cut it short. There is no clause where the server's own conversion does as well,
   * and may spare a rewrite.
   */
  private static String using(SchemaObject from, SchemaObject to) {
    String before = from.get("type").replaceAll(MODIFIER, "");
    String after = to.get("type").replaceAll(MODIFIER, "");
    return before.equals(after)
            || after.matches("text|character( varying)?")
            || (before + " " + after)
                .matches("(smallint|integer|bigint) (smallint|integer|bigint|numeric)")
        ? ""
        : " USING %s::text::%s".formatted(to.get("identifier"), to.get("type"));
  }
}
