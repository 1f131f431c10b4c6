package io.lockstep.postgres.definition;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Plans a NOT NULL constraint. It has a name from PostgreSQL 18 on. */
final class NotNullPlanner implements KindPlanner {
  /**
   * Whether it is part of a CREATE TABLE. On a column that is only inherited, it needs a name for
   * that.
   */
  static boolean isInline(SchemaObject notNull, Context context) {
    SchemaObject column = requireNonNull(context.source().find(notNull.parent()));
    return context.creates(requireNonNull(column.parent()))
        && (column.has("local") || notNull.has("constraint"))
        && notNull.has("local")
        && !notNull.has("options");
  }

  static String clause(SchemaObject notNull) {
    return (notNull.has("constraint") ? " CONSTRAINT " + notNull.get("constraint") : "")
        + " NOT NULL";
  }

  @Override
  public List<String> create(SchemaObject notNull, Context context) {
    if (isInline(notNull, context)
        || (!notNull.has("local")
            && context.inherits(notNull)
            && comesFromParent(notNull, context))) {
      return List.of();
    }
    return List.of(
        notNull.has("constraint")
            ? "ALTER TABLE %s ADD%s %s%s"
                .formatted(
                    notNull.get("table"),
                    clause(notNull),
                    notNull.get("column"),
                    requireNonNullElse(notNull.find("options"), ""))
            : "ALTER TABLE %s ALTER %s SET NOT NULL"
                .formatted(notNull.get("table"), notNull.get("column")));
  }

  /**
   * Before PostgreSQL 18 a child can drop an inherited one and set it again, so there it comes by
   * itself only with its column or its parent's.
   */
  private static boolean comesFromParent(SchemaObject notNull, Context context) {
    return notNull.has("constraint")
        || context.creates(requireNonNull(notNull.parent()))
        || context.source().parts(context.source().top(notNull).name()).stream()
            .filter(link -> link.kind().isLinkToParent())
            .anyMatch(
                link ->
                    context.creates(
                        notNull
                            .name()
                            .replace(notNull.get("table") + ".", link.get("parent") + ".")));
  }

  @Override
  public List<String> drop(SchemaObject notNull) {
    return List.of(
        "ALTER TABLE %s ALTER %s DROP NOT NULL"
            .formatted(notNull.get("table"), notNull.get("column")));
  }

  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    boolean validated = " NOT VALID".equals(from.find("options")) && !to.has("options");
    if (!validated && !from.agreesOn(to, "options")) {
      return Optional.empty();
    }
    List<String> statements = new ArrayList<>();
    String alter = "ALTER TABLE " + to.get("table");
    if (validated) {
      statements.add(alter + " VALIDATE CONSTRAINT " + from.get("constraint"));
    }
    if (from.has("identifier") && to.has("identifier") && !from.agreesOn(to, "identifier")) {
      statements.add(
          "%s RENAME CONSTRAINT %s TO %s"
              .formatted(alter, from.get("identifier"), to.get("identifier")));
    }
    return Optional.of(statements);
  }
}
