package io.lockstep.rig;

import io.lockstep.embedded.ChildProcess;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.Installation;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.connect.storage.Converter;

/**
 * Apicurio's registry, in memory, and its Avro converter. {@code -Pavro} fetches both, and makes
 * every link use them.
 */
final class SchemaRegistry {
  static final boolean IS_ASKED_FOR = Boolean.getBoolean("lockstep.avro");

  private static String url;

  private SchemaRegistry() {}

  static ConnectorSpec ifAskedFor(ConnectorSpec given) {
    ConnectorSpec connector = given;
    for (String part : IS_ASKED_FOR ? List.of("key", "value") : List.<String>of()) {
      connector =
          connector
              .with(part + ".converter", "io.apicurio.registry.utils.converter.AvroConverter")
              .with(part + ".converter.apicurio.registry.url", url())
              .with(part + ".converter.apicurio.registry.auto-register", "true")
              .with(part + ".converter.apicurio.registry.headers.enabled", "false")
              .with(part + ".converter.apicurio.registry.use-id", "contentId");
    }
    if (IS_ASKED_FOR && !given.get("topic.prefix").isEmpty()) {
      connector =
          connector
              .with("schema.name.adjustment.mode", "avro")
              .with("field.name.adjustment.mode", "avro");
    }
    return connector;
  }

  /** What reads the records of a connector that {@link #ifAskedFor} has set up. */
  static Converter reader(ConnectorSpec connector) throws ReflectiveOperationException {
    Map<String, String> settings = new HashMap<>();
    connector
        .config()
        .forEach(
            (key, value) -> settings.put(key.replaceFirst("^value\\.converter\\.", ""), value));
    Converter converter =
        Class.forName(connector.get("value.converter"))
            .asSubclass(Converter.class)
            .getConstructor()
            .newInstance();
    converter.configure(settings, false);
    return converter;
  }

  private static synchronized String url() {
    if (url == null) {
      Path folder = Installation.resolve("integration-tests/target/registry");
      Path log = folder.resolve("registry.log");
      Disk.delete(log);
      int port = ChildProcess.freePort();
      ChildProcess.start(
              "Registry",
              List.of(
                  Path.of(System.getProperty("java.home"), "bin", "java").toString(),
                  "-XX:TieredStopAtLevel=1",
                  "-Dquarkus.http.host=127.0.0.1",
                  "-Dquarkus.http.port=" + port,
                  "-jar",
                  Disk.list(folder).get(0).toString()),
              Map.of(),
              log,
              "KILL")
          .awaitReady(() -> Disk.read(log).contains("Listening on"));
      url = "http://127.0.0.1:" + port + "/apis/registry/v2";
    }
    return url;
  }
}
