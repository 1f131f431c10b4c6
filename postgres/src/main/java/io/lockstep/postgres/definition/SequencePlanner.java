package io.lockstep.postgres.definition;

import java.util.List;
import java.util.Optional;

/** Plans a sequence's options. Its value is not part of its definition. */
final class SequencePlanner implements KindPlanner {
  @Override
  public List<String> create(SchemaObject sequence, Context context) {
    return List.of(
        "CREATE SEQUENCE %s %s".formatted(sequence.get("sequence"), sequence.get("options")));
  }

  @Override
  public List<String> drop(SchemaObject sequence) {
    // Dropping the column that owns it may have dropped it already.
    return List.of("DROP SEQUENCE IF EXISTS " + sequence.get("sequence"));
  }

  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    return Optional.of(List.of(setOptions(from, to)));
  }

  /**
   * A followed sequence restarts if its bounds change, since its value may be old and outside them.
   * The source sends the value again.
   */
  static String setOptions(SchemaObject from, SchemaObject to) {
    return "ALTER SEQUENCE %s %s%s"
        .formatted(
            from.get("sequence"),
            to.get("options"),
            to.has("followed") && !from.agreesOn(to, "bounds") ? " RESTART" : "");
  }
}
