package io.lockstep.postgres.definition;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.JsonValue;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/**
 * Plans an enum. Labels can only be added: a renamed one cannot be told from one that was replaced,
 * and renaming it would change the stored rows.
 */
final class EnumPlanner implements KindPlanner {
  @Override
  public List<String> create(SchemaObject type, Context context) {
    return List.of(
        "CREATE TYPE %s AS ENUM (%s)".formatted(type.get("type"), String.join(", ", labels(type))));
  }

  @Override
  public List<String> drop(SchemaObject type) {
    return List.of("DROP TYPE " + type.get("type"));
  }

  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    List<String> after = labels(to);
    // A followed enum may have been given its next labels ahead of their transaction.
    List<String> before =
        labels(from).stream()
            .filter(label -> !to.has("followed") || after.contains(label))
            .toList();
    Set<String> existing = Set.copyOf(before);
    if (!after.stream().filter(existing::contains).toList().equals(before)) {
      return Optional.empty();
    }
    List<String> statements = new ArrayList<>();
    // Go backwards, so that the label which a new one goes before exists.
    for (int i = after.size() - 1; i >= 0; i--) {
      if (!existing.contains(after.get(i))) {
        statements.add(
            "ALTER TYPE %s ADD VALUE %s%s"
                .formatted(
                    to.get("type"),
                    after.get(i),
                    i + 1 < after.size() ? " BEFORE " + after.get(i + 1) : ""));
      }
    }
    return Optional.of(statements);
  }

  /** The labels, each as an SQL literal. */
  private static List<String> labels(SchemaObject type) {
    return JsonValue.parse(type.get("labels")).each(label -> Sql.literal(label.text()));
  }
}
