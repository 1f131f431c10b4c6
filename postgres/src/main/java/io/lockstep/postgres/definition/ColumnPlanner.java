package io.lockstep.postgres.definition;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.TypeCompatibility;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.QualifiedName;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Plans a column. One that is inherited is added, altered and dropped by its parent's statement.
 * Unless it is followed, its type is changed only to one that holds every old value. The property
 * {@code empty} says that its table has no rows on the target.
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
    if (column.has("followed") && !column.has("generated")) {
      return addWithMissingValue(column, context);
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

  /**
   * Gives the old rows the value that they have on the source, without evaluating the default
   * again. A partitioned table has that value only in its partitions.
   */
  private static List<String> addWithMissingValue(SchemaObject column, Context context) {
    String missing =
        partitionColumns(requireNonNull(column.parent()), context)
            .filter(each -> each.agreesOn(column, "attname") && each.has("missing"))
            .findFirst()
            .map(each -> Sql.literal(each.get("missing")))
            .orElse("NULL");
    String table = "ALTER TABLE " + column.get("table");
    return List.of(
        "%s ADD COLUMN %s DEFAULT %s".formatted(table, definition(column), missing),
        "%s ALTER %s DROP DEFAULT".formatted(table, column.get("identifier")));
  }

  /** The columns of a table, and then those of its partitions. */
  private static Stream<SchemaObject> partitionColumns(String table, Context context) {
    return Stream.concat(
        context.source().parts(table).stream().filter(part -> part.kind() == ObjectKind.COLUMN),
        context.source().dependents(table).stream()
            .filter(link -> link.kind() == ObjectKind.PARTITION && !table.equals(link.parent()))
            .flatMap(link -> partitionColumns(requireNonNull(link.parent()), context)));
  }

  /** ONLY leaves a child's column to a statement of its own, since the child may keep it. */
  @Override
  public List<String> drop(SchemaObject column) {
    return List.of(
        "ALTER TABLE %s%s DROP COLUMN %s%s"
            .formatted(
                column.has("partitioned") ? "" : "ONLY ",
                column.get("table"),
                column.has("inherited") ? "IF EXISTS " : "",
                column.get("identifier")));
  }

  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    String alter = "ALTER TABLE %s ALTER %s".formatted(to.get("table"), to.get("identifier"));
    boolean expressionDropped = "STORED".equals(from.find("generated")) && !to.has("generated");
    boolean bothGenerated =
        to.has("followed") && to.has("generated") && from.agreesOn(to, "generated");
    if ((!expressionDropped && !bothGenerated && (from.has("generated") || to.has("generated")))
        || !(to.has("followed") || TypeCompatibility.holds(catalogType(to), catalogType(from)))) {
      return Optional.empty();
    }
    List<String> statements = new ArrayList<>();
    if (expressionDropped) {
      statements.add(alter + " DROP EXPRESSION");
    }
    if (displacesDependents(from, to) && to.has("empty") && !to.has("generated")) {
      // The types may have no cast between them, for the default either.
      if (from.has("default")) {
        statements.add(alter + " DROP DEFAULT");
      }
      statements.add(alter + " TYPE " + type(to) + " USING NULL");
    } else if (displacesDependents(from, to)) {
      statements.add(alter + " TYPE " + type(to));
    }
    if (bothGenerated && !from.agreesOn(to, "expression")) {
      statements.add(alter + " SET EXPRESSION AS (" + to.get("expression") + ")");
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
