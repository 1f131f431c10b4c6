package io.lockstep.postgres.definition;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.postgres.jdbc.Sql;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.Set;

/** Plans an enum. Labels can be added and renamed, but not dropped or moved. */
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
    List<String> before = labels(from);
    List<String> after = labels(to);
    String alter = "ALTER TYPE " + to.get("type");
    List<String> statements = new ArrayList<>();
    if (after.stream().filter(Set.copyOf(before)::contains).toList().equals(before)) {
      // Go backwards, so that the label which a new one goes before exists.
      for (int i = after.size() - 1; i >= 0; i--) {
        if (!before.contains(after.get(i))) {
          statements.add(
              alter
                  + " ADD VALUE "
                  + after.get(i)
                  + (i + 1 < after.size() ? " BEFORE " + after.get(i + 1) : ""));
        }
      }
      return Optional.of(statements);
    }
    if (before.size() != after.size()) {
      return Optional.empty();
    }
    for (int i = 0; i < after.size(); i++) {
      if (!before.get(i).equals(after.get(i))) {
        if (before.contains(after.get(i)) || after.contains(before.get(i))) {
          return Optional.empty();
        }
        statements.add("%s RENAME VALUE %s TO %s".formatted(alter, before.get(i), after.get(i)));
      }
    }
    return Optional.of(statements);
  }

  /** The labels, each as an SQL literal. */
  private static List<String> labels(SchemaObject type) {
    try {
      return JSON.std.listOfFrom(String.class, type.get("labels")).stream()
          .map(Sql::literal)
          .toList();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
