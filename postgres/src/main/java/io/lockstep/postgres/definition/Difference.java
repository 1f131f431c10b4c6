package io.lockstep.postgres.definition;

/**
 * An object that two databases do not have alike.
 *
 * @param manual whether the plan cannot mend it: that could lose data, its kind is known by name
 *     only, or it needs such an object
 */
public record Difference(Kind kind, String object, boolean manual) {
  /** The object as the target has it. */
  public enum Kind {
    MISSING,
    EXTRA,
    DIFFERENT
  }
}
