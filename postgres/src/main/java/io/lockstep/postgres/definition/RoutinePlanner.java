package io.lockstep.postgres.definition;

import java.util.List;
import java.util.Optional;

/**
 * Plans a function or a procedure. The server prints it as CREATE OR REPLACE, which cannot change
 * its parameters or result.
 */
final class RoutinePlanner implements KindPlanner {
  @Override
  public Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    return from.agreesOn(to, "signature")
        ? Optional.of(List.of(to.get("create")))
        : Optional.empty();
  }
}
