package io.lockstep.cli.deploy;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.embedded.ConnectorSpec;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;

/** A stream's connectors as files for other tools. */
public final class Manifests {
  private Manifests() {}

  /** An array of what {@code POST /connectors} takes. */
  public static String json(List<ConnectorSpec> connectors) throws IOException {
    return JSON.std
            .with(JSON.Feature.PRETTY_PRINT_OUTPUT)
            .asString(
                connectors.stream()
                    .map(
                        connector -> {
                          Map<String, Object> fields = new LinkedHashMap<>();
                          fields.put("name", connector.name());
                          fields.put("config", connector.config());
                          return fields;
                        })
                    .toList())
        + "\n";
  }

  public static String strimzi(
      ConnectorSpec source, ConnectorSpec sink, String cluster, String secret) throws IOException {
    return resource(
            source.with("database.password", "${secrets:" + secret + ":source-password}"), cluster)
        + "---\n"
        + resource(
            sink.with("connection.password", "${secrets:" + secret + ":target-password}"), cluster);
  }

  /** Writes a Strimzi KafkaConnector. Values are quoted as JSON, which is valid YAML too. */
  public static String resource(ConnectorSpec connector, String cluster) throws IOException {
    StringBuilder yaml =
        new StringBuilder(
            """
        apiVersion: kafka.strimzi.io/v1
        kind: KafkaConnector
        metadata:
          name: %s
          labels:
            strimzi.io/cluster: %s
        spec:
          class: %s
          tasksMax: 1
          autoRestart:
            enabled: true
          config:
        """
                .formatted(
                    connector
                        .name()
                        .toLowerCase(Locale.ROOT)
                        .replaceAll("[^a-z0-9]+", "-")
                        .replaceFirst("^-", ""),
                    JSON.std.asString(cluster),
                    connector.config().get("connector.class")));
    for (Map.Entry<String, String> setting :
        connector
            .with("connector.class", null)
            .with("name", null)
            .with("tasks.max", null)
            .config()
            .entrySet()) {
      yaml.append("    ")
          .append(
              setting.getKey().matches("[\\w.-]+")
                  ? setting.getKey()
                  : JSON.std.asString(setting.getKey()))
          .append(": ")
          .append(JSON.std.asString(setting.getValue()))
          .append('\n');
    }
    return yaml.toString();
  }
}
