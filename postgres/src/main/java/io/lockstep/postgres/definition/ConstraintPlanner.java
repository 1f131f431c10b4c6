package io.lockstep.postgres.definition;

import java.util.List;

/**
 * Plans a key, or a check or exclusion constraint. A child table gets its parent's checks by
 * itself.
 */
final class ConstraintPlanner implements KindPlanner {
  @Override
  public List<String> create(SchemaObject constraint, Context context) {
    return !constraint.has("local") && context.inherits(constraint)
        ? List.of()
        : List.of(constraint.get("create"));
  }
}
