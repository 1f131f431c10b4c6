package io.lockstep.rig;

import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectWorker;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedKafka;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.Installation;
import io.lockstep.embedded.PostgresBinaries;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.Stream;

/** A source server, a target server, Kafka, and a Connect worker that has the unzipped archives. */
public final class Cluster implements AutoCloseable {
  /** How the servers are tuned. */
  public record Tuning(
      Map<String, String> postgres,
      List<String> kafkaJvm,
      List<String> connectJvm,
      Map<String, String> connect) {
    /**
     * For starting fast. Only processes are crashed, never the machine, so fsync and full page
     * writes would prove nothing. Autovacuum would visit hundreds of databases.
     */
    public static final Tuning TESTS =
        new Tuning(
            Map.of(
                "fsync",
                "off",
                "full_page_writes",
                "off",
                "autovacuum",
                "off",
                "track_commit_timestamp",
                "on"),
            List.of("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            List.of("-Xms256m", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"),
            Map.of(
                "plugin.path", Installation.resolve("integration-tests/target/peers").toString()));
  }

  /**
   * The order of the test classes that keep both cores busy: last, when the crash tests have ended.
   */
  public static final int HEAVY = Integer.MAX_VALUE;

  private static Cluster shared;

  private final Cleanup open = Cleanup.atExit();
  private final AtomicInteger databases = new AtomicInteger();
  private final Path folder = Disk.temporary("lockstep-test");
  private final Path logs;
  private final Tuning tuning;
  private final Path plugins =
      UserClasses.addTo(Installation.installPlugins(folder.resolve("plugins")));
  private final List<ConnectWorker> workers = new ArrayList<>();
  private EmbeddedPostgres sourceServer;
  private EmbeddedPostgres targetServer;
  private EmbeddedKafka broker;
  private Addresses addresses;

  /** Where the servers are, whoever started them. */
  record Addresses(ConnectionInfo source, ConnectionInfo target, String kafka) {}

  private Cluster(String name, Tuning tuning) {
    this.tuning = tuning;
    this.logs = Installation.resolve("integration-tests/target").resolve("workers/" + name);
    Disk.delete(logs);
    // Hundreds of databases take longer to delete than a test JVM may take to exit.
    open.add(() -> new ProcessBuilder("rm", "-rf", folder.toString()).start());
  }

  /** The cluster of the tests that break no server. It is in containers if Docker answers. */
  public static synchronized Cluster shared() {
    if (shared == null) {
      Cluster cluster = new Cluster("shared", Tuning.TESTS);
      cluster.addresses =
          Containers.areAvailable() ? Containers.start(cluster.open::add) : cluster.startEmbedded();
      // Nothing kills this worker, and a stall under load must not restart every test's tasks.
      Map<String, String> settings = new HashMap<>(Tuning.TESTS.connect());
      settings.put("session.timeout.ms", "45000");
      settings.put("consumer.session.timeout.ms", "45000");
      cluster.addWorker("connect", settings, List.of());
      shared = cluster;
    }
    return shared;
  }

  /** A cluster of child processes, which its owner may signal and restart. */
  public static Cluster own(String name, Tuning tuning) {
    Cluster cluster = new Cluster(name, tuning);
    cluster.addresses = cluster.startEmbedded();
    cluster.addWorker();
    return cluster;
  }

  private Addresses startEmbedded() {
    CompletableFuture<EmbeddedKafka> kafka =
        CompletableFuture.supplyAsync(
            () -> EmbeddedKafka.start(folder.resolve("kafka"), tuning.kafkaJvm(), false, null));
    sourceServer = addPostgres("source");
    targetServer = addPostgres("target");
    broker = kafka.join();
    open.add(() -> broker.process().kill());
    return new Addresses(sourceServer.admin(), targetServer.admin(), broker.address());
  }

  public EmbeddedPostgres addPostgres(String name) {
    return addPostgres(name, "", Map.of());
  }

  /**
   * A server for one test, which closes it. {@code version} is one of Maven's builds, or nothing
   * for the usual one.
   */
  public EmbeddedPostgres ownServer(String version, Map<String, String> settings) {
    return addPostgres("own-" + databases.incrementAndGet(), version, settings);
  }

  private synchronized EmbeddedPostgres addPostgres(
      String name, String version, Map<String, String> settings) {
    Map<String, String> all = new HashMap<>(tuning.postgres());
    all.putAll(settings);
    EmbeddedPostgres server =
        EmbeddedPostgres.create(
            version.isEmpty()
                ? PostgresBinaries.find(folder)
                : PostgresBinaries.unpack(version, folder),
            folder.resolve(name),
            all);
    open.add(server);
    try {
      // The tests log in thousands of times, and hashing the password would be most of their work.
      server
          .admin()
          .execute(
              "SELECT set_config(name, '1', false) FROM pg_settings WHERE name = 'scram_iterations'; ALTER ROLE postgres PASSWORD '"
                  + server.admin().password()
                  + "'");
    } catch (SQLException e) {
      throw new IllegalStateException(e);
    }
    return server;
  }

  public ConnectWorker addWorker() {
    return addWorker("connect", tuning.connect(), List.of());
  }

  /** Starts a worker, which joins those of its group. */
  public synchronized ConnectWorker addWorker(
      String group, Map<String, String> settings, List<String> moreJvmOptions) {
    List<String> jvm =
        Stream.concat(tuning.connectJvm().stream(), moreJvmOptions.stream()).toList();
    Map<String, String> all = new HashMap<>(settings);
    if (SchemaRegistry.IS_ASKED_FOR) {
      all.put("plugin.discovery", "hybrid_warn"); // Its converter has no service manifest.
    }
    all.computeIfPresent("plugin.path", (key, others) -> plugins + "," + others);
    ConnectWorker worker =
        ConnectWorker.start(
            logs.resolve(Integer.toString(workers.size())),
            kafka(),
            new ConnectWorker.Options(group, plugins, jvm, all, Map.of()),
            "");
    workers.add(worker);
    open.add(() -> worker.process().kill());
    return worker;
  }

  /** A new stream, between two new and empty databases. */
  public TestStream link() throws SQLException {
    return link(newDatabase(addresses.source()));
  }

  /**
   * The same from a new server. An open transaction delays every reload and verify on its server,
   * so this is for a test that would hold one up, or be held up.
   */
  public TestStream linkFromOwnServer() throws SQLException {
    return link(newDatabase(addPostgres("source-" + databases.incrementAndGet()).admin()));
  }

  /** A new stream from a new database of that server. */
  public TestStream link(EmbeddedPostgres server) throws SQLException {
    return link(newDatabase(server.admin()));
  }

  /** A new stream from that database to a new and empty one. */
  public TestStream link(ConnectionInfo source) throws SQLException {
    return link(source, newDatabase(addresses.target()));
  }

  public TestStream link(ConnectionInfo source, ConnectionInfo target) {
    return new TestStream(this, target.name(), source, target);
  }

  public ConnectionInfo newDatabase() throws SQLException {
    return newDatabase(addresses.source());
  }

  public ConnectionInfo newTarget() throws SQLException {
    return newDatabase(addresses.target());
  }

  public ConnectionInfo newDatabase(ConnectionInfo server) throws SQLException {
    return newDatabase(server, "");
  }

  public ConnectionInfo newDatabase(ConnectionInfo server, String options) throws SQLException {
    String name = "s" + databases.incrementAndGet();
    // The default strategy writes 7 MB of WAL, which every other test's WAL sender would read.
    boolean hasStrategies =
        Integer.parseInt(server.query("SHOW server_version_num").get(0)) >= 150_000;
    server.execute(
        "CREATE DATABASE " + name + " " + options + (hasStrategies ? " STRATEGY FILE_COPY" : ""));
    return server.named(name);
  }

  /**
   * Gives a database to a new role that may replicate and is no superuser, and connects as that.
   */
  public static ConnectionInfo owned(ConnectionInfo database) throws SQLException {
    String role = "keeper_" + database.name();
    database.execute(
        "CREATE ROLE %1$s LOGIN REPLICATION PASSWORD 'hush'; ALTER DATABASE %2$s OWNER TO %1$s; GRANT ALL ON SCHEMA public TO %1$s"
            .formatted(role, database.name()));
    return database.as(role, "hush");
  }

  public ConnectionInfo sourceAdmin() {
    return addresses.source();
  }

  public ConnectWorker worker() {
    return workers.get(0);
  }

  public String kafka() {
    return addresses.kafka();
  }

  public EmbeddedKafka broker() {
    return broker;
  }

  public EmbeddedPostgres sourceServer() {
    return sourceServer;
  }

  public EmbeddedPostgres targetServer() {
    return targetServer;
  }

  public Path plugins() {
    return plugins;
  }

  public Path folder() {
    return folder;
  }

  @Override
  public void close() {
    open.close();
  }
}
