package io.lockstep.rig;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpsConfigurator;
import com.sun.net.httpserver.HttpsServer;
import io.lockstep.embedded.ChildProcess;
import io.lockstep.embedded.EmbeddedKafka;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.file.Path;
import java.security.KeyStore;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import javax.net.ssl.KeyManagerFactory;
import javax.net.ssl.SSLContext;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ScramCredentialInfo;
import org.apache.kafka.clients.admin.ScramMechanism;
import org.apache.kafka.clients.admin.UserScramCredentialUpsertion;

/**
 * A broker with a listener for SASL over TLS, on which {@link #USER} may do only what its ACLs
 * allow. Its plain listener is a superuser's.
 */
public final class SecuredKafka implements AutoCloseable {
  public static final String USER = "lockstep";
  private static final String PASSWORD = "a password";

  /** The certificate of 127.0.0.1, which has signed itself. */
  public final Path certificate;

  public final Admin admin;
  public final String address = "127.0.0.1:" + ChildProcess.freePort();
  private final Path keys;
  private final EmbeddedKafka broker;

  public SecuredKafka(Path folder) throws Exception {
    certificate = folder.resolve("ca.pem");
    keys = folder.resolve("keys.p12");
    String keytool = Path.of(System.getProperty("java.home"), "bin", "keytool").toString();
    for (List<String> arguments :
        List.of(
            List.of(
                "-genkeypair", "-keyalg", "EC", "-dname", "CN=test", "-ext", "SAN=ip:127.0.0.1"),
            List.of("-exportcert", "-rfc", "-file", certificate.toString()))) {
      assertThat(
              new ProcessBuilder(
                      Stream.of(
                              List.of(keytool),
                              arguments,
                              List.of("-keystore", keys.toString(), "-storepass", PASSWORD))
                          .flatMap(List::stream)
                          .toList())
                  .start()
                  .waitFor())
          .isZero();
    }
    broker =
        EmbeddedKafka.start(
            folder.resolve("kafka"),
            Cluster.Tuning.TESTS.kafkaJvm(),
            false,
            null,
            settings -> {
              List.of("listeners", "advertised.listeners")
                  .forEach(key -> settings.merge(key, ",SASL_SSL://" + address, String::concat));
              settings.putAll(
                  Map.of(
                      "listener.security.protocol.map",
                      "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL",
                      "sasl.enabled.mechanisms",
                      "SCRAM-SHA-512",
                      "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config",
                      "org.apache.kafka.common.security.scram.ScramLoginModule required;",
                      "ssl.keystore.location",
                      keys.toString(),
                      "ssl.keystore.password",
                      PASSWORD,
                      "ssl.keystore.type",
                      "PKCS12",
                      "authorizer.class.name",
                      "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
                      "super.users",
                      "User:ANONYMOUS",
                      "auto.create.topics.enable",
                      "false",
                      "socket.request.max.bytes",
                      "20000000"));
            });
    admin = Admin.create(Map.of("bootstrap.servers", broker.address()));
    admin
        .alterUserScramCredentials(
            List.of(
                new UserScramCredentialUpsertion(
                    USER, new ScramCredentialInfo(ScramMechanism.SCRAM_SHA_512, 4096), PASSWORD)))
        .all()
        .get();
  }

  /** The address on which anything is allowed. */
  public String plainAddress() {
    return broker.address();
  }

  /** The manual's client settings, for this broker. */
  public String clientSettings() {
    return Runbook.block("security.md", "security.protocol")
        .replace("/etc/kafka/ca.pem", certificate.toString())
        .replace("...", PASSWORD);
  }

  /**
   * A server on loopback with this certificate, which passes requests on to a worker if they have a
   * token.
   */
  public HttpsServer gateway(String worker, String token) throws Exception {
    KeyManagerFactory managers =
        KeyManagerFactory.getInstance(KeyManagerFactory.getDefaultAlgorithm());
    managers.init(
        KeyStore.getInstance(keys.toFile(), PASSWORD.toCharArray()), PASSWORD.toCharArray());
    SSLContext tls = SSLContext.getInstance("TLS");
    tls.init(managers.getKeyManagers(), null, null);
    HttpsServer server =
        HttpsServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.setHttpsConfigurator(new HttpsConfigurator(tls));
    HttpClient client = HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();
    server.createContext(
        "/",
        exchange -> {
          try (exchange) {
            byte[] body = exchange.getRequestBody().readAllBytes();
            if (!("Bearer " + token)
                .equals(exchange.getRequestHeaders().getFirst("Authorization"))) {
              exchange.sendResponseHeaders(401, -1);
              return;
            }
            HttpResponse<byte[]> answer =
                client
                    .sendAsync(
                        HttpRequest.newBuilder(URI.create(worker + exchange.getRequestURI()))
                            .header("Content-Type", "application/json")
                            .method(
                                exchange.getRequestMethod(),
                                HttpRequest.BodyPublishers.ofByteArray(body))
                            .build(),
                        HttpResponse.BodyHandlers.ofByteArray())
                    .join();
            exchange.sendResponseHeaders(
                answer.statusCode(), answer.body().length == 0 ? -1 : answer.body().length);
            exchange.getResponseBody().write(answer.body());
          }
        });
    server.start();
    return server;
  }

  @Override
  public void close() {
    admin.close();
    broker.process().kill();
  }
}
