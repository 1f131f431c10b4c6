package io.lockstep.source.ddl;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Applies the source's filters and masks to definitions. Of an object that is left out, only its
 * name and the reason reach Kafka.
 */
record DefinitionFilter(SourceConfig config) {
  private static final Pattern OWN =
      Pattern.compile("schema lockstep|[a-z ]+ lockstep\\..*", Pattern.DOTALL);

  /** What pg_repack works with for some minutes. */
  private static final Pattern REPACK =
      Pattern.compile(
          "[a-z ]+ repack\\.[a-z]+_\\d+\\w*|trigger repack_trigger on .*", Pattern.DOTALL);

  /** A table's OID, or a column's number. */
  static long number(SchemaObject object) {
    String address = requireNonNull(object.address());
    return Long.parseLong(address.substring(address.lastIndexOf('/') + 1));
  }

  boolean captures(SchemaObject table) {
    List<QualifiedName> names = table.nameAndAncestors();
    return config
        .tables()
        .captures(
            names.get(0), table.has("partition") ? names.subList(1, names.size()) : List.of());
  }

  /** Leaves out the foreign keys that refer to these tables, whose rows a target does not get. */
  static Definitions withoutKeysTo(Set<Long> tables, Definitions definitions) {
    return definitions.map(
        object ->
            object.kind() == ObjectKind.FOREIGN_KEY
                    && object.uses().stream()
                        .anyMatch(
                            used ->
                                used.startsWith("pg_class/")
                                    && tables.contains(Long.valueOf(used.split("/", -1)[1]))
                                    && !used.startsWith(definitions.top(object).address() + "/"))
                ? object.with("left_out", "it refers to a table that is not published")
                : object);
  }

  /** {@code heldBack} has the addresses of more tables to leave out. */
  Definitions apply(Definitions all, Set<String> heldBack) {
    Set<String> own =
        all.withDependents(
            all.names(
                object ->
                    object.name().contains(" lockstep") && OWN.matcher(object.name()).matches()));
    Definitions some = all.without(own);
    Definitions definitions =
        some.without(
            Set.copyOf(
                some.names(
                    object ->
                        object.kind() == ObjectKind.ROLE
                            && some.dependents(object.name()).isEmpty())));
    Map<String, String> reasons = new HashMap<>();
    Map<String, SchemaObject> masked = new HashMap<>();
    for (SchemaObject object : definitions.all()) {
      if (object.has("left_out")) {
        reasons.put(object.name(), object.get("left_out"));
      } else if (object.name().contains(" repack") && REPACK.matcher(object.name()).matches()) {
        reasons.put(object.name(), "it is pg_repack's");
      } else if (object.kind() == ObjectKind.TABLE && heldBack.contains(object.address())) {
        reasons.put(object.name(), "the source cannot load it");
      } else if (object.kind() == ObjectKind.TABLE && !captures(object)) {
        reasons.put(object.name(), "the source's filters exclude it");
      } else if (object.kind() == ObjectKind.TABLE && !config.columns().isEmpty()) {
        hideColumns(object, definitions, reasons, masked);
      }
    }
    Map<String, String> leftOut = definitions.withDependents(reasons);
    return definitions.map(
        object ->
            leftOut.containsKey(object.name())
                ? nameOnly(object, requireNonNull(leftOut.get(object.name())))
                : masked.getOrDefault(object.name(), object));
  }

  private void hideColumns(
      SchemaObject table,
      Definitions definitions,
      Map<String, String> reasons,
      Map<String, SchemaObject> masked) {
    List<QualifiedName> names = table.nameAndAncestors();
    for (SchemaObject column : definitions.parts(table.name())) {
      if (column.kind() != ObjectKind.COLUMN
          || !config.columns().hides(names, column.get("attname"))) {
        continue;
      }
      if (!config.columns().captures(names, column.get("attname"))) {
        reasons.put(column.name(), "the source's filters exclude it");
        continue;
      }
      String missing =
          column.has("missing")
              ? config
                  .columns()
                  .masked(
                      names,
                      column.get("attname"),
                      Integer.parseInt(column.get("typmod")),
                      column.get("missing"))
              : null;
      masked.put(
          column.name(),
          missing == null ? column.without("missing") : column.with("missing", missing));
      // Masked values could break these, and they could show a value.
      Stream.concat(
              definitions.dependents(column.name()).stream(),
              definitions.parts(table.name()).stream()
                  .filter(
                      part ->
                          part.kind() == ObjectKind.PARTITION
                              && part.get("key").contains(column.get("identifier"))))
          .filter(
              dependent ->
                  Set.of(
                          ObjectKind.DEFAULT,
                          ObjectKind.CONSTRAINT,
                          ObjectKind.FOREIGN_KEY,
                          ObjectKind.INDEX,
                          ObjectKind.PARTITION)
                      .contains(dependent.kind()))
          .filter(
              dependent ->
                  dependent.kind() != ObjectKind.INDEX
                      || !dependent.get("definition").matches("USING \\w+ \\([^'()]*\\)"))
          .forEach(dependent -> reasons.put(dependent.name(), column.name() + " is masked"));
    }
  }

  private static SchemaObject nameOnly(SchemaObject object, String reason) {
    Map<String, String> properties = new HashMap<>(object.properties());
    properties.keySet().retainAll(Set.of("address", "for_role"));
    properties.put("left_out", reason);
    return new SchemaObject(
        object.kind(), object.name(), object.parent(), object.dependencies(), properties);
  }
}
