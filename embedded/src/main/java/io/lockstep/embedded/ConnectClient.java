package io.lockstep.embedded;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import com.fasterxml.jackson.jr.ob.JSON;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.net.URI;
import java.net.URLEncoder;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Base64;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import javax.net.ssl.SSLContext;
import javax.net.ssl.SSLHandshakeException;
import org.jspecify.annotations.Nullable;

/** Connect's REST API. */
public final class ConnectClient {
  private static final Duration TIMEOUT = Duration.ofSeconds(100);

  /**
   * A connector and its one task.
   *
   * @param state FAILED if either has failed; else the task's state; else the connector's, or
   *     STARTING
   * @param error why it failed, without the stack
   */
  public record Status(String state, String worker, String error) {
    public boolean hasFailed() {
      return state.equals("FAILED");
    }
  }

  /** Connect turned a request down. */
  public static final class RefusedException extends RuntimeException {
    private final int code;

    RefusedException(int code, String message) {
      super(message);
      this.code = code;
    }
  }

  private final URI base;
  private final String token;
  private final HttpClient http;

  public ConnectClient(URI base) {
    this(base, null, "");
  }

  /**
   * {@code tls} replaces Java's trusted certificates, and a {@code token} is sent as a bearer's.
   */
  public ConnectClient(URI base, @Nullable SSLContext tls, String token) {
    this.base = base;
    this.token = token;
    HttpClient.Builder client =
        HttpClient.newBuilder()
            .version(HttpClient.Version.HTTP_1_1)
            .connectTimeout(Duration.ofSeconds(10));
    this.http = (tls == null ? client : client.sslContext(tls)).build();
  }

  boolean isReady() {
    try {
      return send("GET", "/health", null).statusCode() == 200;
    } catch (UncheckedIOException e) {
      return false;
    }
  }

  /** Creates a connector, or changes its config. */
  public void deploy(ConnectorSpec connector) {
    call("PUT", path(connector.name()) + "/config", connector.config());
  }

  /** The problems that Connect and the plugin find with a config, by key. */
  public Map<String, String> validate(ConnectorSpec connector) {
    Map<String, String> problems = new TreeMap<>();
    Object answer =
        call(
            "PUT",
            "/connector-plugins/" + connector.config().get("connector.class") + "/config/validate",
            connector.with("name", connector.name()).config());
    for (Object setting : list(field(answer, "configs"))) {
      Object value = field(setting, "value");
      list(field(value, "errors"))
          .forEach(
              error ->
                  problems.merge(
                      String.valueOf(field(value, "name")),
                      String.valueOf(error),
                      (a, b) -> a + " " + b));
    }
    return problems;
  }

  public List<String> plugins() {
    return list(call("GET", "/connector-plugins", null)).stream()
        .map(plugin -> String.valueOf(field(plugin, "class")))
        .toList();
  }

  public List<String> connectors() {
    return list(call("GET", "/connectors", null)).stream().map(String::valueOf).toList();
  }

  /** Every connector, by name. It is one request, so none can be deleted in between. */
  public List<ConnectorSpec> deployed() {
    return ((Map<?, ?>) requireNonNull(call("GET", "/connectors?expand=info", null)))
        .values().stream()
            .map(expanded -> ConnectorSpec.of(requireNonNull(field(expanded, "info"))))
            .sorted(Comparator.comparing(ConnectorSpec::name))
            .toList();
  }

  public int taskCount(String name) {
    return list(call("GET", path(name) + "/tasks", null)).size();
  }

  public Status status(String name) {
    Object answer;
    try {
      answer = call("GET", path(name) + "/status", null);
    } catch (RefusedException e) {
      if (e.code != 404) {
        throw e;
      }
      return new Status("UNKNOWN", "", "");
    }
    Object connector = field(answer, "connector");
    List<?> tasks = list(field(answer, "tasks"));
    Object part =
        tasks.isEmpty() || "FAILED".equals(field(connector, "state")) ? connector : tasks.get(0);
    String state = String.valueOf(field(part, "state"));
    return new Status(
        tasks.isEmpty() && state.equals("RUNNING") ? "STARTING" : state,
        String.valueOf(field(part, "worker_id")),
        messages(field(part, "trace")));
  }

  private static String messages(@Nullable Object trace) {
    return trace == null
        ? ""
        : trace
            .toString()
            .lines()
            .filter(
                line -> !line.startsWith("\t") && !line.contains("due to unrecoverable exception"))
            .map(line -> line.replaceFirst("^(Caused by: )?[\\w.]+\\.ConnectException: ", ""))
            .collect(joining("\n"));
  }

  public void restartFailed(String name) {
    call("POST", path(name) + "/restart?includeTasks=true&onlyFailed=true", null);
  }

  public void restartTask(String name) {
    call("POST", path(name) + "/tasks/0/restart", null);
  }

  public void stop(String name) {
    call("PUT", path(name) + "/stop", null);
  }

  public void pause(String name) {
    call("PUT", path(name) + "/pause", null);
  }

  public void resume(String name) {
    call("PUT", path(name) + "/resume", null);
  }

  public boolean hasOffsets(String name) {
    return !list(field(call("GET", path(name) + "/offsets", null), "offsets")).isEmpty();
  }

  /** A connector's stored offset for one source partition. */
  public Optional<Map<?, ?>> offset(String name, Map<String, String> partition) {
    return list(field(call("GET", path(name) + "/offsets", null), "offsets")).stream()
        .filter(each -> partition.equals(field(each, "partition")))
        .findAny()
        .map(each -> (Map<?, ?>) field(each, "offset"));
  }

  /** The worker's release of Kafka, or of Confluent Platform. */
  public String version() {
    return String.valueOf(field(call("GET", "/", null), "version"));
  }

  public void resetOffsets(String name) {
    call("DELETE", path(name) + "/offsets", null);
  }

  public void delete(String name) {
    call("DELETE", path(name), null);
  }

  private static String path(String connector) {
    return "/connectors/" + URLEncoder.encode(connector, UTF_8).replace("+", "%20");
  }

  /** Sends a request, retries while the cluster is rebalancing, and returns the response's JSON. */
  public @Nullable Object call(String method, String path, @Nullable Object body) {
    long deadline = System.nanoTime() + TIMEOUT.toNanos();
    HttpResponse<String> response = send(method, path, body);
    while ((response.statusCode() == 409
            || (response.statusCode() == 500 && response.body().contains("rebalance")))
        && System.nanoTime() - deadline < 0) {
      LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(200));
      response = send(method, path, body);
    }
    String text = response.body();
    Object json =
        text.startsWith("{") || text.startsWith("[")
            ? Disk.unchecked(() -> JSON.std.anyFrom(text))
            : null;
    if (response.statusCode() >= 300) {
      throw new RefusedException(
          response.statusCode(),
          "Connect answered "
              + response.statusCode()
              + ": "
              + requireNonNullElse(field(json, "message"), text)
              + (response.statusCode() == 401
                  ? " Put a user and a password in the URL, or give --connect-token-file."
                  : ""));
    }
    return json;
  }

  private HttpResponse<String> send(String method, String path, @Nullable Object body) {
    HttpRequest.Builder request =
        HttpRequest.newBuilder(URI.create(base.toString().replaceFirst("/+$", "") + path))
            .timeout(TIMEOUT)
            .header("Content-Type", "application/json")
            .method(
                method,
                body == null
                    ? HttpRequest.BodyPublishers.noBody()
                    : HttpRequest.BodyPublishers.ofString(
                        Disk.unchecked(() -> JSON.std.asString(body))));
    if (!token.isEmpty()) {
      request.header("Authorization", "Bearer " + token);
    } else if (base.getUserInfo() != null) {
      request.header(
          "Authorization",
          "Basic " + Base64.getEncoder().encodeToString(base.getUserInfo().getBytes(UTF_8)));
    }
    try {
      return http.send(request.build(), HttpResponse.BodyHandlers.ofString());
    } catch (IOException e) {
      throw new UncheckedIOException(
          "Cannot reach Connect at "
              + base.getHost()
              + ":"
              + base.getPort()
              + (e instanceof SSLHandshakeException
                  ? ": "
                      + e.getMessage()
                      + ". If a private CA has signed its certificate, give that with --connect-ca."
                  : ". Check the URL, and that the worker is running."),
          e);
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new IllegalStateException("Interrupted while waiting for Connect", e);
    }
  }

  private static @Nullable Object field(@Nullable Object json, String name) {
    return json instanceof Map<?, ?> map ? map.get(name) : null;
  }

  private static List<?> list(@Nullable Object json) {
    return json instanceof List<?> list ? list : List.of();
  }
}
