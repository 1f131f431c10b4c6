package io.lockstep.rig;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.catalog.MessageSenders;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Progress;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Predicate;
import org.awaitility.core.ConditionFactory;

/**
 * One stream under test: its two databases and its two connectors, which start as the recommended
 * ones.
 */
public final class TestStream implements AutoCloseable {
  public final String name;
  public final ConnectionInfo source;
  public final ConnectionInfo target;
  public ConnectorSpec capture;
  public ConnectorSpec apply;
  public ConnectClient connect;
  public Duration timeout = Duration.ofSeconds(Long.getLong("lockstep.patience", 180));

  private final Cleanup sessions = new Cleanup();
  private final String worker;
  private final SchemaComparison schemas;

  TestStream(Cluster cluster, String name, ConnectionInfo source, ConnectionInfo target) {
    this.name = name;
    this.source = source;
    this.target = target;
    this.schemas = new SchemaComparison(source, target);
    this.capture = SchemaRegistry.ifAskedFor(ConnectorSpec.source(name, source));
    this.apply = SchemaRegistry.ifAskedFor(ConnectorSpec.sink(name, target));
    this.connect = cluster.worker().client();
    this.worker = cluster.worker().url();
    if (Boolean.getBoolean("lockstep.streaming")) {
      streaming();
    }
    withSource("topic.format", System.getProperty("lockstep.format"));
  }

  /** Leaves the connectors nothing but their class, their connection and their topics. */
  public TestStream bare() {
    capture =
        only(capture, "connector\\.class|database\\..*|topic\\.prefix|slot\\.name|topic\\.format");
    apply = only(apply, "connector\\.class|connection\\..*|topics\\.regex");
    return this;
  }

  /**
   * Puts an unmodified Debezium in our source's place, with its default value modes, and accepts
   * what it loses.
   */
  public TestStream stock() {
    capture =
        SchemaRegistry.ifAskedFor(
            only(
                ConnectorSpec.debezium(name, source).with("poll.interval.ms", "50"),
                "(?!.*\\.handling\\.mode|include\\.unknown).*"));
    return withSink("debezium.losses", "accept");
  }

  /** Makes the source stream every transaction of more than a few hundred rows while it runs. */
  public TestStream streaming() {
    return withSource("streaming", "parallel")
        .withSource("database.options", "-c logical_decoding_work_mem=64kB");
  }

  /**
   * For a test that looks at Debezium's records or topics, whatever {@code -Dlockstep.format} says.
   */
  public TestStream keyed() {
    return withSource("topic.format", null);
  }

  public TestStream packed() {
    return withSource("topic.format", "packed");
  }

  /** Whether the sink's rows travel in packed records. */
  public boolean isPacked() {
    return capture.get("topic.format").matches("packed|debezium");
  }

  /** Makes the whole schema follow. */
  public TestStream full() {
    String key = "the signing key of " + name;
    return withSource("schema.capture", "true")
        .withSource("schema.signing.key", key)
        .withSink("schema.evolution", "full")
        .withSink("schema.signing.key", key);
  }

  private static ConnectorSpec only(ConnectorSpec connector, String keys) {
    Map<String, String> config = new LinkedHashMap<>(connector.config());
    config.keySet().removeIf(key -> !key.matches(keys));
    return new ConnectorSpec(connector.name(), config);
  }

  public TestStream withSource(String key, String value) {
    capture = capture.with(key, value);
    return this;
  }

  public TestStream withSink(String key, String value) {
    apply = apply.with(key, value);
    return this;
  }

  public TestStream onBoth(String sql) throws SQLException {
    source.execute(sql);
    target.execute(sql);
    return this;
  }

  /** Deploys both connectors, and waits for the initial load. */
  public TestStream start() throws SQLException {
    deploy();
    awaitProgress(progress -> !progress.loading());
    return this;
  }

  public void deploy() {
    connect.deploy(capture);
    connect.deploy(apply);
  }

  /** Deploys the sink's config as it now is, and waits until a failure from before is gone. */
  public void restartSink() {
    restart(apply);
  }

  public void restart(ConnectorSpec connector) {
    stop(connector);
    connect.deploy(connector);
    connect.resume(connector.name());
    await().until(() -> !connect.status(connector.name()).state().equals("STOPPED"));
  }

  public void stop(ConnectorSpec connector) {
    connect.stop(connector.name());
    await().until(() -> connect.status(connector.name()).state().equals("STOPPED"));
  }

  public ConditionFactory await() {
    return org.awaitility.Awaitility.await()
        .atMost(timeout)
        .pollDelay(Duration.ZERO)
        .pollInterval((count, previous) -> Duration.ofMillis(Math.min(600, 60L * count)))
        .pollInSameThread()
        .dontCatchUncaughtExceptions();
  }

  /** Waits for a condition, and fails at once if a connector does. */
  public void awaitHealthy(Callable<Boolean> condition) {
    await()
        .until(
            () -> {
              for (ConnectorSpec connector : List.of(capture, apply)) {
                ConnectClient.Status status = connect.status(connector.name());
                assertThat(status.hasFailed())
                    .as("%s failed: %s", connector, status.error())
                    .isFalse();
              }
              return condition.call();
            });
  }

  public void awaitProgress(Predicate<Progress> condition) throws SQLException {
    try (Connection connection = target.connect()) {
      awaitHealthy(() -> Progress.read(connection, name).filter(condition).isPresent());
    }
  }

  /** Waits until the target has everything that the source has committed. */
  public void catchUp() throws SQLException {
    long end = Progress.sourceEnd(source);
    awaitProgress(progress -> progress.hasReached(end));
  }

  public List<String> differences() throws SQLException {
    List<Comparison.Result> tables = Comparison.of(source, target);
    assertThat(tables).isNotEmpty();
    return tables.stream().filter(table -> !table.equal()).map(Comparison.Result::table).toList();
  }

  public void assertEqualOnceCaughtUp() throws SQLException {
    catchUp();
    assertThat(differences()).as("tables that differ in %s", name).isEmpty();
  }

  /** For DDL and reloads, which reach the target some time after their place in the WAL. */
  public void awaitEqual() {
    awaitHealthy(() -> differences().isEmpty());
  }

  /** Waits until the target has the source's rows and definitions. */
  public void awaitSameSchema() throws SQLException {
    catchUp();
    List<String> differences = new ArrayList<>();
    try {
      awaitHealthy(
          () -> {
            differences.clear();

            Comparison.of(source, target).stream()
                .filter(table -> !table.equal())
                .forEach(table -> differences.add("rows of " + table.table()));
            if (differences.isEmpty()) {
              differences.addAll(schemas.differences());
            }
            return differences.isEmpty();
          });
    } catch (org.awaitility.core.ConditionTimeoutException e) {
      throw new AssertionError(name + " differs in " + differences + ". " + problems(), e);
    }
  }

  /** What {@code lockstep.status} says keeps the target from following, as one text. */
  public String problems() throws SQLException {
    return String.join("\n", target.query("SELECT unnest(problems) FROM lockstep.status"));
  }

  public void awaitProblem(String... parts) {
    await().untilAsserted(() -> assertThat(problems()).contains(parts));
  }

  /** Waits until the target is equal, and says that all is well. */
  public void awaitWell() {
    awaitHealthy(() -> problems().isEmpty() && differences().isEmpty());
  }

  /** Asks for a reload, from a session that vouches for the request until this link is closed. */
  public void askForReload(String... tables) throws SQLException {
    Connection session = sessions.add(source.connect());
    Sql.texts(
        session,
        "SELECT pg_logical_emit_message(true, 'lockstep.reload', unnest(?::text[])) FROM "
            + MessageSenders.VOUCH,
        (Object) tables);
  }

  /** Runs a command on this link's databases and Connect, and checks its exit code. */
  public String command(int exitCode, String... arguments) throws Exception {
    try (Command command = new Command(environment(), "", arguments)) {
      return command.finish(exitCode);
    }
  }

  public Map<String, String> environment() {
    return Map.of(
        "LOCKSTEP_SOURCE",
        Command.url(source),
        "LOCKSTEP_TARGET",
        Command.url(target),
        "LOCKSTEP_CONNECT",
        worker,
        "LOCKSTEP_STREAM",
        name);
  }

  /** Waits for a connector to fail, and returns its message. */
  public String failureOf(ConnectorSpec connector) {
    return await()
        .until(() -> connect.status(connector.name()), ConnectClient.Status::hasFailed)
        .error();
  }

  public String sinkFailure() {
    return failureOf(apply);
  }

  /** Removes the connectors and the slot, so that they cost later tests nothing. */
  @Override
  public void close() throws SQLException {
    sessions.close();
    schemas.close();
    connect.connectors().stream()
        .filter(connector -> connector.startsWith(name + "-"))
        .forEach(connect::delete);
    await()
        .ignoreExceptionsInstanceOf(SQLException.class)
        .until(
            () ->
                source
                    .query(
                        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = ?",
                        capture.config().get("slot.name"))
                    .isEmpty());
  }
}
