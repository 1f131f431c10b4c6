package io.lockstep.embedded;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** A connector's name and config. */
public record ConnectorSpec(String name, Map<String, String> config) {
  /** The recommended source, with only its addresses and names changed. */
  public static ConnectorSpec source(String stream, ConnectionInfo database) {
    return reading(recommended("source", stream), stream, database);
  }

  /** Stock Debezium as the sink needs it. */
  public static ConnectorSpec debezium(String stream, ConnectionInfo database) {
    return reading(recommended("debezium", stream), stream, database);
  }

  private static ConnectorSpec reading(
      ConnectorSpec given, String stream, ConnectionInfo database) {
    String slot = slotOf(stream);
    ConnectorSpec source =
        given
            .with("database.hostname", database.host())
            .with("database.port", Integer.toString(database.port()))
            .with("database.user", database.user())
            .with("database.password", database.password())
            .with("database.dbname", database.name())
            .with("topic.prefix", stream)
            .with("slot.name", slot)
            .with("publication.name", slot);
    for (Map.Entry<String, String> option : database.options().entrySet()) {
      source = source.with("database." + option.getKey(), option.getValue());
    }
    return source;
  }

  /** The name that a stream's slot and publication have, unless a setting gives another. */
  public static String slotOf(String stream) {
    return "lockstep_" + stream.toLowerCase(Locale.ROOT).replaceAll("\\W", "_");
  }

  /** A setting, or nothing. */
  public String get(String key) {
    return config.getOrDefault(key, "").strip();
  }

  /** A copy with those settings of another connector whose keys match a pattern. */
  public ConnectorSpec withThoseOf(ConnectorSpec other, String keys) {
    Map<String, String> changed = new LinkedHashMap<>(config);
    other.config.forEach(
        (key, value) -> changed.compute(key, (unused, own) -> key.matches(keys) ? value : own));
    return new ConnectorSpec(name, changed);
  }

  /** The recommended sink, with only its addresses and names changed. */
  public static ConnectorSpec sink(String stream, ConnectionInfo database) {
    return recommended("sink", stream)
        .with("topics.regex", stream.replace(".", "\\.") + "\\..*")
        .with("connection.url", database.jdbcUrl())
        .with("connection.username", database.user())
        .with("connection.password", database.password());
  }

  private static ConnectorSpec recommended(String kind, String stream) {
    return of(Disk.unchecked(
            () ->
                JSON.std.mapFrom(
                    Installation.resolve("docker/connectors/" + kind + ".json").toFile())))
        .named(stream + "-" + kind);
  }

  /** Reads what {@code POST /connectors} takes. */
  public static ConnectorSpec of(Object json) {
    Map<?, ?> fields = (Map<?, ?>) json;
    Map<String, String> config = new LinkedHashMap<>();
    ((Map<?, ?>) requireNonNull(fields.get("config")))
        .forEach((key, value) -> config.put(key.toString(), String.valueOf(value)));
    return new ConnectorSpec(String.valueOf(fields.get("name")), config);
  }

  public ConnectorSpec named(String otherName) {
    return new ConnectorSpec(otherName, config);
  }

  /** A copy with a setting changed, or removed if the value is null. */
  public ConnectorSpec with(String key, @Nullable String value) {
    Map<String, String> changed = new LinkedHashMap<>(config);
    changed.compute(key, (unused, old) -> value);
    return new ConnectorSpec(name, changed);
  }

  @Override
  public String toString() {
    return name;
  }
}
