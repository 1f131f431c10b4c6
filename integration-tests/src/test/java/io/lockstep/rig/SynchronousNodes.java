package io.lockstep.rig;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.cli.demo.SynchronousBank;
import io.lockstep.cli.deploy.NodeConnectors;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import org.awaitility.core.ConditionFactory;

/** Some databases as the synchronous nodes a, b, c of one stream. */
public final class SynchronousNodes implements AutoCloseable {
  public final String stream;
  public final Map<String, ConnectionInfo> nodes = new TreeMap<>();
  public final Map<String, NodeConnectors> connectors = new TreeMap<>();
  public ConnectClient connect;

  public SynchronousNodes(Cluster cluster, List<ConnectionInfo> databases) {
    stream = databases.get(0).name();
    connect = cluster.worker().client();
    for (ConnectionInfo database : databases) {
      String name = Character.toString('a' + nodes.size());
      nodes.put(name, database);
      connectors.put(name, NodeConnectors.of(stream, name, database));
    }
  }

  /** Nodes in new databases of one server. */
  public static SynchronousNodes on(Cluster cluster, EmbeddedPostgres server, int count)
      throws SQLException {
    List<ConnectionInfo> databases = new ArrayList<>();
    while (databases.size() < count) {
      databases.add(cluster.newDatabase(server.admin()));
    }
    return new SynchronousNodes(cluster, databases);
  }

  public SynchronousNodes start() {
    connectors.values().forEach(node -> node.both().forEach(connect::deploy));
    sync();
    return this;
  }

  public ConditionFactory await() {
    return org.awaitility.Awaitility.await()
        .atMost(Duration.ofSeconds(Long.getLong("lockstep.patience", 180)))
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(50))
        .pollInSameThread()
        .dontCatchUncaughtExceptions();
  }

  /** Waits for a condition, and fails at once if a connector does. */
  public void awaitHealthy(Callable<Boolean> condition) {
    await()
        .until(
            () -> {
              if (condition.call()) {
                return true;
              }
              for (NodeConnectors node : connectors.values()) {
                node.both()
                    .forEach(
                        connector ->
                            assertThat(connect.status(connector.name()))
                                .matches(status -> !status.hasFailed()));
              }
              return false;
            });
  }

  public void sync() {
    awaitHealthy(() -> SynchronousBank.sync(nodes.values()));
  }

  /** Runs DDL as the manual says. */
  public void onEach(String ddl) throws SQLException {
    sync();
    for (ConnectionInfo node : nodes.values()) {
      node.execute(ddl);
    }
    sync();
  }

  public void stop(ConnectorSpec connector) {
    connect.stop(connector.name());
    await().until(() -> connect.status(connector.name()).state().equals("STOPPED"));
  }

  public String failureOf(ConnectorSpec connector) {
    return await()
        .until(() -> connect.status(connector.name()), ConnectClient.Status::hasFailed)
        .error();
  }

  public void assertEqual() throws SQLException {
    sync();
    for (ConnectionInfo node : nodes.values().stream().skip(1).toList()) {
      assertThat(Comparison.of(nodes.get("a"), node))
          .isNotEmpty()
          .filteredOn(table -> !table.equal())
          .isEmpty();
    }
  }

  @Override
  public void close() {
    connect.connectors().stream()
        .filter(connector -> connector.startsWith(stream + "-"))
        .forEach(connect::delete);
  }
}
