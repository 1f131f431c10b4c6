package io.lockstep.rig;

import com.sun.net.httpserver.HttpServer;
import io.lockstep.embedded.ChildProcess;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.Installation;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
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
      try {
        url = "http://127.0.0.1:" + oneAtATime(port) + "/apis/registry/v2";
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
    return url;
  }

  /**
   * Starts a proxy that passes on one request at a time, and returns its port. The registry's store
   * fails when two schemas are registered at once.
   */
  private static int oneAtATime(int port) throws IOException {
    HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    HttpServer proxy =
        HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    proxy.createContext(
        "/",
        exchange -> {
          HttpRequest.Builder request =
              HttpRequest.newBuilder(
                      URI.create("http://127.0.0.1:" + port + exchange.getRequestURI()))
                  .method(
                      exchange.getRequestMethod(),
                      HttpRequest.BodyPublishers.ofByteArray(
                          exchange.getRequestBody().readAllBytes()));
          exchange
              .getRequestHeaders()
              .forEach(
                  (name, values) -> {
                    if (name.matches("(?i)x-.*|accept|content-type")) {
                      request.header(name, values.get(0));
                    }
                  });
          HttpResponse<byte[]> response =
              client.sendAsync(request.build(), HttpResponse.BodyHandlers.ofByteArray()).join();
          exchange.getResponseHeaders().putAll(response.headers().map());
          exchange.getResponseHeaders().remove("Transfer-Encoding");
          exchange.sendResponseHeaders(
              response.statusCode(), response.body().length == 0 ? -1 : response.body().length);
          try (exchange) {
            exchange.getResponseBody().write(response.body());
          }
        });
    proxy.start();
    return proxy.getAddress().getPort();
  }
}
