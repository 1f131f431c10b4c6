package io.lockstep.it;

import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.cli.demo.MultiMasterBank;
import io.lockstep.cli.demo.SynchronousBank;
import io.lockstep.cli.deploy.NodeConnectors;
import io.lockstep.embedded.ConnectWorker;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.synchronous.NodeSchema;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.SynchronousNodes;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Stream;

/**
 * A bank on three synchronous nodes and the faults that can be dealt to it. None is followed by an
 * operator's help.
 */
final class SynchronousFaults implements AutoCloseable {
  /** Each ends with every server up again. */
  enum Fault {
    KILL_SEALED_SESSIONS,
    CANCEL_SEALED_SESSIONS,
    CUT_A_CONNECTOR,
    CRASH_A_SERVER,
    RESTORE_A_SERVER,
    REPLACE_A_RUNNING_SINK,
    KILL_A_WORKER,
    FREEZE_A_WORKER,
    KILL_THE_BROKER
  }

  private static final String SEALED =
      "SELECT %s(pid) FROM pg_locks WHERE classid = "
          + NodeSchema.SEALED_LOCK
          + " AND objsubid = 2";

  final Cluster cluster;
  final SynchronousNodes nodes;
  final SynchronousBank bank;
  private final Random random;
  private final List<ConnectWorker> workers;
  private final Map<String, EmbeddedPostgres> servers = new TreeMap<>();
  private final MultiMasterBank.Business business;

  SynchronousFaults(String name, long seed, int workerCount) throws SQLException {
    random = new Random(seed);
    cluster = Cluster.own(name, Cluster.Tuning.TESTS);
    workers =
        Stream.concat(
                Stream.of(cluster.worker()),
                Stream.generate(cluster::addWorker).limit(workerCount - 1))
            .toList();
    List<ConnectionInfo> databases = new ArrayList<>();
    for (String node : List.of("a", "b", "c")) {
      servers.put(
          node, cluster.ownServer("18", Map.of("autovacuum", "on", "autovacuum_naptime", "5s")));
      databases.add(cluster.newDatabase(servers.get(node).admin()));
    }
    nodes = new SynchronousNodes(cluster, databases);
    bank = SynchronousBank.create(nodes.nodes, 50);
    nodes.start();
    business = bank.open(3, Duration.ofMillis(10));
  }

  /** Deals a fault, and waits until every node commits again. */
  void deal(Fault fault) throws Exception {
    String name = List.copyOf(servers.keySet()).get(random.nextInt(servers.size()));
    ConnectionInfo node = nodes.nodes.get(name);
    EmbeddedPostgres server = servers.get(name);
    switch (fault) {
      case KILL_SEALED_SESSIONS -> signalSealed(node, "pg_terminate_backend");
      case CANCEL_SEALED_SESSIONS -> signalSealed(node, "pg_cancel_backend");
      case CUT_A_CONNECTOR ->
          nodes
              .await()
              .until(
                  () ->
                      node.query(
                              "SELECT pg_terminate_backend(pid) FROM (SELECT pid FROM pg_stat_activity WHERE application_name LIKE 'lockstep %' ORDER BY pid OFFSET ? LIMIT 1) one",
                              random.nextInt(6))
                          .contains("t"));
      case CRASH_A_SERVER -> {
        server.crash();
        awaitCommits(other -> !other.equals(name));
        server.start();
      }
      case RESTORE_A_SERVER -> restore(server);
      case REPLACE_A_RUNNING_SINK -> replaceSink(name);
      case KILL_A_WORKER -> {
        ConnectWorker worker = turnAwayFromOne();
        worker.process().kill();
        worker.restart();
      }
      case FREEZE_A_WORKER -> {
        ConnectWorker worker = turnAwayFromOne();
        worker.process().signal("STOP");
        awaitCommits(any -> true);
        worker.process().signal("CONT");
      }
      case KILL_THE_BROKER -> {
        cluster.broker().process().kill();
        cluster.broker().restart();
      }
    }
    awaitCommits(any -> true);
  }

  private void awaitCommits(Predicate<String> wanted) {
    Map<String, Long> before =
        servers.keySet().stream().filter(wanted).collect(toMap(name -> name, bank::commitsOn));
    nodes
        .await()
        .until(
            () ->
                before.keySet().stream()
                    .filter(name -> bank.commitsOn(name) < before.get(name) + 10)
                    .toList(),
            List::isEmpty);
  }

  /**
   * Signals sessions between their proposal and their end, which is before or after their verdict.
   */
  private void signalSealed(ConnectionInfo node, String function) throws SQLException {
    try (Connection connection = node.connect()) {
      for (int i = 0; i < 5; i++) {
        nodes
            .await()
            .pollInterval(Duration.ofMillis(1 + random.nextInt(20)))
            .until(() -> Sql.anyTrue(connection, SEALED.formatted(function)));
      }
    }
  }

  /**
   * Takes a server back to an earlier state, so that it lacks commits which it has acknowledged.
   */
  private void restore(EmbeddedPostgres server) {
    String data = server.data().toString();
    server.crash();
    server.run("cp", "-a", data, data + ".backup");
    server.start();
    awaitCommits(any -> true);
    server.crash();
    server.run("rm", "-r", data);
    server.run("mv", data + ".backup", data);
    server.start();
  }

  /**
   * Starts a second sink on a node, and deletes the first only after the node has gone on with the
   * second.
   */
  private void replaceSink(String name) {
    NodeConnectors old = nodes.connectors.get(name);
    ConnectorSpec sink =
        old.sink().named(nodes.stream + "-" + name + "-sink-" + random.nextInt(1_000_000));
    nodes.connect.deploy(sink);
    nodes.connectors.put(name, new NodeConnectors(old.source(), sink));
    ConnectionInfo node = nodes.nodes.get(name);
    nodes
        .await()
        .until(() -> node.query("SELECT connector FROM lockstep.streams").contains(sink.name()));
    awaitCommits(any -> true);
    nodes.connect.delete(old.sink().name());
  }

  private ConnectWorker turnAwayFromOne() {
    int index = random.nextInt(workers.size());
    nodes.connect = workers.get((index + 1) % workers.size()).client();
    return workers.get(index);
  }

  /** Stops the tellers, and checks every promise. */
  void finish() throws SQLException {
    business.close();
    nodes.sync();
    assertThat(bank.flaws()).isEmpty();
  }

  @Override
  public void close() {
    try (cluster) {
      business.close();
    }
  }
}
