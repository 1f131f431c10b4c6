package io.lockstep.postgres.definition;

/**
 * The kinds of {@link SchemaObject}, in the order that they are created in unless a dependency says
 * otherwise.
 */
public enum ObjectKind {
  /** Never created. Owners, privileges and policies depend on it. */
  ROLE,
  SCHEMA,
  EXTENSION,
  /** Known by name only, such as a foreign server. */
  OTHER,
  COLLATION,
  ENUM,
  /** A domain, a composite type, a range, or a text search dictionary or configuration. */
  TYPE,
  /**
   * It comes before the tables, since it cannot be added once a column has an array of the domain.
   */
  DOMAIN_CONSTRAINT,
  /** A field of a composite type. */
  ATTRIBUTE,
  ROUTINE,
  /** An operator, an aggregate or a cast. */
  OPERATOR,
  SEQUENCE,
  TABLE,
  COLUMN,
  NOT_NULL,
  DEFAULT,
  IDENTITY,
  INDEX,
  CONSTRAINT,
  FOREIGN_KEY,
  /** A child's link to its parent. */
  INHERITANCE,
  /**
   * A partition's link to its parent. It follows the partition's indexes and constraints, which the
   * parent's then take over.
   */
  PARTITION,
  VIEW,
  /** A trigger, a rule, a policy or a statistics object. */
  TRIGGER,
  OWNER,
  REPLICA_IDENTITY,
  /** A comment, a storage parameter, or anything else that one statement sets. */
  SETTING,
  PRIVILEGE;

  /**
   * Whether it is dropped only after everything else is altered, since a column or a routine may
   * use it until then.
   */
  boolean isDroppedLast() {
    return compareTo(OPERATOR) <= 0 && this != DOMAIN_CONSTRAINT;
  }

  /**
   * Whether a partitioned table's takes over the matching ones of its partitions, which are
   * therefore created first.
   */
  boolean adoptsPartitions() {
    return this == NOT_NULL || this == INDEX || this == CONSTRAINT || this == FOREIGN_KEY;
  }

  public boolean isLinkToParent() {
    return this == INHERITANCE || this == PARTITION;
  }
}
