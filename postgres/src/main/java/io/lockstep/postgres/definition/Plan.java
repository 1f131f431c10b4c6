package io.lockstep.postgres.definition;

import java.util.List;

/**
 * How a target's definitions differ from a source's, and the DDL that makes them equal.
 *
 * @param differences without the parts of an object that is itself missing or extra
 * @param steps to be run in order, each in its own transaction, since a new enum label cannot be
 *     used before it commits
 */
public record Plan(List<Difference> differences, List<Step> steps) {
  /** A statement, and the object that it creates, alters or drops. */
  public record Step(SchemaObject object, String statement) {}

  public List<String> statements() {
    return steps.stream().map(Step::statement).toList();
  }
}
