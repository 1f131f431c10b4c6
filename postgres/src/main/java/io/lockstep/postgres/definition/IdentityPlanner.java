package io.lockstep.postgres.definition;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/** Plans a column's identity, with its sequence. */
final class IdentityPlanner implements KindPlanner {
  @Override
  public List<String> create(SchemaObject identity, Context context) {
    return List.of(
        "%s ADD GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)"
            .formatted(
                identity.get("alter"),
                identity.get("generated"),
                identity.get("sequence"),
                identity.get("options")));
  }

  @Override
  public List<String> drop(SchemaObject identity) {
    return List.of(identity.get("alter") + " DROP IDENTITY");
  }

  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    List<String> statements = new ArrayList<>();
    if (!from.agreesOn(to, "generated")) {
      statements.add(to.get("alter") + " SET GENERATED " + to.get("generated"));
    }
    if (!from.agreesOn(to, "options")) {
      statements.add(SequencePlanner.setOptions(from, to));
    }
    if (!from.agreesOn(to, "identifier")) {
      statements.add(
          "ALTER SEQUENCE %s RENAME TO %s".formatted(from.get("sequence"), to.get("identifier")));
    }
    return Optional.of(statements);
  }
}
