package io.lockstep.sink.ddl;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.SchemaObject;
import java.util.EnumSet;
import java.util.HashSet;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Tells the target's objects that the sink may drop from those that must stay: an operator's, and
 * the source's that an event does not speak of. It is made before anything changes, and still knows
 * an object after a rename.
 */
final class Ownership {
  /**
   * Parts that an operator does not add to another's table, and that DDL may make or rename
   * unasked.
   */
  private static final Set<ObjectKind> IMPLIED =
      EnumSet.of(
          ObjectKind.NOT_NULL,
          ObjectKind.DEFAULT,
          ObjectKind.IDENTITY,
          ObjectKind.INHERITANCE,
          ObjectKind.PARTITION,
          ObjectKind.OWNER,
          ObjectKind.REPLICA_IDENTITY);

  private static final Pattern ON = Pattern.compile(" on ");
  private static final Pattern ON_OR_OF = Pattern.compile(" o[nf] ");

  private final Set<String> known = new HashSet<>();
  private final Set<String> staying = new HashSet<>();

  /**
   * Sorts the target's objects.
   *
   * @param listed the names of those that are the source's
   * @param described the names of the listed ones that are described, or would be if they still
   *     existed
   * @param dropped the names of the listed ones that the source has dropped
   */
  Ownership(Definitions live, Set<String> listed, Set<String> described, Set<String> dropped) {
    Set<String> falling = live.withDependents(dropped);
    for (SchemaObject object : live.all()) {
      String name = object.name();
      boolean goes =
          listed.contains(name)
              ? described.contains(name) || falling.contains(name)
              : object.parent() != null
                  && listed.contains(live.top(object).name())
                  && (falling.contains(name)
                      || (described.contains(object.parent())
                          && (IMPLIED.contains(object.kind()) || object.has("inherited"))));
      known.add(key(object, live));
      if (!goes) {
        staying.add(key(object, live));
      }
    }
  }

  /**
   * An object's address, or its parent's with the start of its name, which has no name that could
   * change.
   */
  private static String key(SchemaObject object, Definitions live) {
    SchemaObject parent = live.find(object.parent());
    if (object.address() != null || parent == null) {
      return requireNonNullElse(object.address(), object.name());
    }
    return key(parent, live)
        + " "
        + (object.kind() == ObjectKind.PRIVILEGE ? ON : ON_OR_OF).split(object.name(), 2)[0];
  }

  /**
   * Whether an object that the source does not have must stay. One that the sink's own DDL has made
   * does not, if it is a part of something wanted.
   */
  boolean keeps(SchemaObject object, Definitions live, Definitions wanted) {
    String key = key(object, live);
    return known.contains(key) ? staying.contains(key) : !wanted.has(live.top(object).name());
  }

  /** Whether an object has appeared since the event began. */
  boolean isNew(SchemaObject object, Definitions live) {
    return !known.contains(key(object, live));
  }
}
