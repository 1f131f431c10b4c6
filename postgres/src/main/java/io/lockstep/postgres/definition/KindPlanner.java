package io.lockstep.postgres.definition;

import java.util.List;
import java.util.Optional;

/**
 * Writes the DDL for one kind of object. The defaults use the statements that the catalog's queries
 * have made.
 *
 * <p>An object with the property {@code followed} is the later state of the target's object of that
 * name, reached by DDL that the source has accepted. Any other only has the same name, so no stored
 * value may change for it.
 */
interface KindPlanner {
  KindPlanner CREATE_AND_DROP = new KindPlanner() {};

  /** What else the plan does. */
  interface Context {
    Definitions source();

    boolean creates(String name);

    /**
     * Whether an object's table will have a parent when the object is created, and so gets its
     * parent's columns and constraints.
     */
    boolean inherits(SchemaObject object);
  }

  static KindPlanner of(ObjectKind kind) {
    return switch (kind) {
      case EXTENSION -> new ExtensionPlanner();
      case ENUM -> new EnumPlanner();
      case ATTRIBUTE -> new AttributePlanner();
      case ROUTINE -> new RoutinePlanner();
      case SEQUENCE -> new SequencePlanner();
      case VIEW -> new ViewPlanner();
      case TABLE -> new TablePlanner();
      case COLUMN -> new ColumnPlanner();
      case NOT_NULL -> new NotNullPlanner();
      case DEFAULT -> new DefaultPlanner();
      case IDENTITY -> new IdentityPlanner();
      case CONSTRAINT -> new ConstraintPlanner();
      case INHERITANCE -> new InheritancePlanner();
      case OWNER, REPLICA_IDENTITY, SETTING, PRIVILEGE -> new SettingPlanner();
      case ROLE,
          SCHEMA,
          OTHER,
          COLLATION,
          TYPE,
          DOMAIN_CONSTRAINT,
          OPERATOR,
          INDEX,
          FOREIGN_KEY,
          PARTITION,
          TRIGGER ->
          CREATE_AND_DROP;
    };
  }

  default List<String> create(SchemaObject object, Context context) {
    return List.of(object.get("create"));
  }

  default List<String> drop(SchemaObject object) {
    return List.of(object.get("drop"));
  }

  /** Changes an object in place. Empty if it must be dropped and created again. */
  default Optional<List<String>> alter(SchemaObject from, SchemaObject to) {
    return Optional.empty();
  }

  /** Whether what depends on the object must be dropped while it is altered. */
  default boolean displacesDependents(SchemaObject from, SchemaObject to) {
    return false;
  }
}
