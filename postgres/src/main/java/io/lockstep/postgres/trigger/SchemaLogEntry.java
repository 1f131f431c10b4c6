package io.lockstep.postgres.trigger;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.definition.DefinitionReader;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.protocol.JsonValue;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * A row of {@code lockstep.schema_log}. A command logs what it dropped and rewrote, and then its
 * end.
 */
public sealed interface SchemaLogEntry {
  /** Objects were dropped, given as in {@link SchemaEvent#dropped}. */
  record Dropped(List<String> objects) implements SchemaLogEntry {}

  /** A table's rows were computed anew, which the WAL stream does not show. */
  record Rewritten(long table) implements SchemaLogEntry {}

  /**
   * A command has ended.
   *
   * @param changed the OIDs of the objects that it may have changed
   * @param created the tables that it created, and that are published from their first row
   */
  record Command(String tag, List<Long> changed, Definitions definitions, List<Long> created)
      implements SchemaLogEntry {}

  /**
   * The schema has changed, and the log cannot say how. {@code changed} is null if it cannot say
   * where either.
   */
  record Gap(String tag, String reason, @Nullable List<Long> changed) implements SchemaLogEntry {}

  static SchemaLogEntry parse(String text) {
    JsonValue json = JsonValue.parse(text);
    if (json.get("dropped").value() != null) {
      return new Dropped(json.get("dropped").each(JsonValue::text));
    } else if (json.get("rewritten").value() != null) {
      return new Rewritten(json.get("rewritten").number());
    }
    List<Long> changed =
        json.get("changed").value() == null ? null : json.get("changed").each(JsonValue::number);
    return json.get("gap").value() != null
        ? new Gap(
            requireNonNullElse(json.get("tag").textOrNull(), ""), json.get("gap").text(), changed)
        : new Command(
            json.get("tag").text(),
            requireNonNull(changed),
            DefinitionReader.parse(json.get("definitions")),
            json.get("created").each(JsonValue::number));
  }
}
