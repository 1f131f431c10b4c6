package io.lockstep.postgres.definition;

import io.lockstep.protocol.JsonValue;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;

/**
 * What the source tells a sink about its schema at one point of the stream. Addresses are the
 * source's. An object with the property {@code left_out} has only its name, its address and that
 * reason.
 *
 * @param held whether its unit must wait for a reload, which ends with every definition
 * @param definitions tables, views, types and the like, each with all its parts. So a part that is
 *     absent has been dropped.
 * @param dropped the addresses of dropped objects, and the names of dropped indexes, whose address
 *     REINDEX CONCURRENTLY may have changed
 * @param reloading the addresses of tables whose rows the stream leaves out until it reloads them
 * @param refreshed the addresses of the materialized views that the source has refreshed, or of the
 *     tables whose rows follow in this unit
 * @param sequences each sequence's last value and, after a space, whether that has been used
 */
public record SchemaEvent(
    Kind kind,
    boolean held,
    Definitions definitions,
    Set<String> dropped,
    Set<String> reloading,
    Set<String> refreshed,
    Map<String, String> sequences) {
  /** Among {@code dropped}, says that the definitions have all the default privileges. */
  public static final String DEFAULT_PRIVILEGES = "pg_default_acl";

  /** Among {@code dropped}, says that pg_upgrade has given all but relations and types new OIDs. */
  public static final String OLD_ADDRESSES = "pg_upgrade";

  /** When an event is sent. Its name is part of the event's format. */
  public enum Kind {
    /** After a DDL command. */
    COMMAND,
    BEFORE_LOAD,
    AFTER_LOAD,
    BEFORE_RELOAD,
    AFTER_RELOAD,
    /** It has nothing but sequences' values. */
    SEQUENCES;

    /** Whether it has every object of the database, so that any other has been dropped. */
    public boolean isWhole() {
      return this != COMMAND && this != SEQUENCES;
    }

    public boolean isOfInitialLoad() {
      return this == BEFORE_LOAD || this == AFTER_LOAD;
    }

    public boolean precedesRows() {
      return this == BEFORE_LOAD || this == BEFORE_RELOAD;
    }
  }

  public static SchemaEvent whole(
      Kind kind, boolean held, Definitions definitions, Set<String> reloading, Set<String> loaded) {
    return new SchemaEvent(kind, held, definitions, Set.of(), reloading, loaded, Map.of());
  }

  public SchemaEvent afterUpgrade() {
    return new SchemaEvent(
        kind, held, definitions, Set.of(OLD_ADDRESSES), reloading, refreshed, sequences);
  }

  public static SchemaEvent ofSequences(Map<String, String> values) {
    return new SchemaEvent(
        Kind.SEQUENCES, false, new Definitions(0, List.of()), Set.of(), Set.of(), Set.of(), values);
  }

  public String write() {
    return JsonValue.write(
        new TreeMap<>(
            Map.of(
                "kind",
                kind.name(),
                "held",
                held,
                "version",
                definitions.majorVersion(),
                "objects",
                definitions.all().stream()
                    .map(
                        object ->
                            Arrays.asList(
                                object.kind().name(),
                                object.name(),
                                object.parent(),
                                object.dependencies(),
                                new TreeMap<>(object.properties())))
                    .toList(),
                "dropped",
                new TreeSet<>(dropped),
                "reloading",
                new TreeSet<>(reloading),
                "refreshed",
                new TreeSet<>(refreshed),
                "sequences",
                new TreeMap<>(sequences))));
  }

  /**
   * Reads what {@link #write} wrote.
   *
   * @throws IllegalArgumentException if a later release wrote it, with a kind that this one lacks
   */
  public static SchemaEvent read(String text) {
    JsonValue json = JsonValue.parse(text);
    return new SchemaEvent(
        Kind.valueOf(json.get("kind").text()),
        json.get("held").as(Boolean.class),
        new Definitions(
            (int) json.get("version").number(),
            json.get("objects")
                .each(
                    object ->
                        new SchemaObject(
                            ObjectKind.valueOf(object.at(0).text()),
                            object.at(1).text(),
                            object.at(2).textOrNull(),
                            object.at(3).each(JsonValue::text),
                            object.at(4).texts()))),
        Set.copyOf(json.get("dropped").each(JsonValue::text)),
        Set.copyOf(json.get("reloading").each(JsonValue::text)),
        Set.copyOf(json.get("refreshed").each(JsonValue::text)),
        json.get("sequences").texts());
  }
}
