package io.lockstep.postgres.definition;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The objects of one database, by name. It is immutable. */
public final class Definitions {
  /** How the reason starts for which a dependent of another object is left out. */
  public static final String NEEDS = "it needs ";

  public static final String OWN_SCHEMA = "schema lockstep";

  private final int majorVersion;
  private final Map<String, SchemaObject> objects;

  // These two are built when first asked for, since most copies of a large schema need neither.
  private volatile @Nullable Map<String, List<SchemaObject>> dependents;
  private volatile @Nullable Map<String, List<SchemaObject>> parts;

  public Definitions(int majorVersion, Collection<SchemaObject> all) {
    this.majorVersion = majorVersion;
    this.objects = new LinkedHashMap<>(all.size() * 4 / 3 + 1);
    all.forEach(object -> objects.put(object.name(), object));
  }

  private Map<String, List<SchemaObject>> index(Function<SchemaObject, List<String>> keys) {
    Map<String, List<SchemaObject>> index = new HashMap<>();
    for (SchemaObject object : objects.values()) {
      for (String key : keys.apply(object)) {
        index.computeIfAbsent(key, unused -> new ArrayList<>()).add(object);
      }
    }
    return index;
  }

  public int majorVersion() {
    return majorVersion;
  }

  public Collection<SchemaObject> all() {
    return Collections.unmodifiableCollection(objects.values());
  }

  public @Nullable SchemaObject find(@Nullable String name) {
    return objects.get(name);
  }

  public boolean has(@Nullable String name) {
    return objects.containsKey(name);
  }

  public List<SchemaObject> parts(String name) {
    Map<String, List<SchemaObject>> index = parts;
    if (index == null) {
      index = index(object -> object.parent() == null ? List.of() : List.of(object.parent()));
      parts = index;
    }
    return index.getOrDefault(name, List.of());
  }

  public List<SchemaObject> dependents(String name) {
    Map<String, List<SchemaObject>> index = dependents;
    if (index == null) {
      index = index(SchemaObject::dependencies);
      dependents = index;
    }
    return index.getOrDefault(name, List.of());
  }

  public Optional<SchemaObject> part(String name, ObjectKind kind) {
    return parts(name).stream().filter(part -> part.kind() == kind).findFirst();
  }

  /** These names, and those of all that depends on them, directly or not. */
  public Set<String> withDependents(Collection<String> names) {
    return closure(names, name -> dependents(name).stream().map(SchemaObject::name));
  }

  /**
   * Adds all that depends on these objects, each with a reason that names the one which it needs.
   */
  public Map<String, String> withDependents(Map<String, String> reasons) {
    Map<String, String> all = new HashMap<>(reasons);
    for (String cause : new TreeSet<>(reasons.keySet())) {
      closure(
              List.of(cause),
              name ->
                  dependents(name).stream()
                      .map(SchemaObject::name)
                      .filter(each -> !all.containsKey(each)))
          .forEach(name -> all.putIfAbsent(name, NEEDS + cause));
    }
    return all;
  }

  /** These names, and those of all that they depend on, directly or not. */
  public Set<String> withDependencies(Collection<String> names) {
    return closure(
        names,
        name -> Stream.ofNullable(find(name)).flatMap(object -> object.dependencies().stream()));
  }

  /** These names, and those of their parts and their parts' parts. */
  public Set<String> withParts(Collection<String> names) {
    return closure(names, name -> parts(name).stream().map(SchemaObject::name));
  }

  private static Set<String> closure(
      Collection<String> names, Function<String, Stream<String>> next) {
    Set<String> reached = new LinkedHashSet<>(names);
    Deque<String> pending = new ArrayDeque<>(reached);
    while (!pending.isEmpty()) {
      next.apply(pending.remove()).filter(reached::add).forEach(pending::add);
    }
    return reached;
  }

  public List<String> names(Predicate<SchemaObject> wanted) {
    return all().stream().filter(wanted).map(SchemaObject::name).toList();
  }

  public Definitions without(Set<String> names) {
    return names.stream().noneMatch(this::has)
        ? this
        : new Definitions(
            majorVersion, all().stream().filter(object -> !names.contains(object.name())).toList());
  }

  /** These definitions without Lockstep's own schema, and all that depends on it. */
  public Definitions withoutOwn() {
    return has(OWN_SCHEMA) ? without(withDependents(List.of(OWN_SCHEMA))) : this;
  }

  /** These definitions, each replaced with what the function makes of it. */
  public Definitions map(UnaryOperator<SchemaObject> change) {
    return new Definitions(majorVersion, all().stream().map(change).toList());
  }

  /** The table, view or type that an object is a part of, or else the object itself. */
  public SchemaObject top(SchemaObject object) {
    SchemaObject parent = find(object.parent());
    return parent == null ? object : top(parent);
  }

  /** How many ancestors an object's table has, along its longest line of parents. */
  int depth(SchemaObject object) {
    return parts(top(object).name()).stream()
        .filter(part -> part.kind().isLinkToParent())
        .flatMap(link -> Stream.ofNullable(find("table " + link.get("parent"))))
        .mapToInt(parent -> 1 + depth(parent))
        .max()
        .orElse(0);
  }

  /**
   * These definitions as far as they can be compared with those of another major version. It has no
   * names of NOT NULL constraints, no MAINTAIN privileges, and no owner or privileges of the schema
   * public, whose defaults changed. An object that {@code reference} has too takes its printed SQL.
   */
  Definitions acrossVersions(Definitions reference) {
    List<SchemaObject> comparable = new ArrayList<>();
    for (SchemaObject object : all()) {
      SchemaObject twin = reference.find(object.name());
      if (!object.has("maintain") && !"schema public".equals(object.parent())) {
        SchemaObject printed = twin == null ? object : object.withPrintedSqlOf(twin);
        comparable.add(
            object.kind() == ObjectKind.NOT_NULL
                ? printed.without("constraint").without("identifier").without("options")
                : printed);
      }
    }
    return new Definitions(majorVersion, comparable);
  }
}
