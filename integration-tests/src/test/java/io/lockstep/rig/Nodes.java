package io.lockstep.rig;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** Links between every two of some databases, each of which is a node. */
public final class Nodes implements AutoCloseable {
  public final List<ConnectionInfo> nodes = new ArrayList<>();

  /**
   * From the first node to each other, then from the second, and so on. Those of one node share
   * their source.
   */
  public final List<TestStream> links = new ArrayList<>();

  public Nodes(Cluster cluster, int count, String schema) throws SQLException {
    while (nodes.size() < count) {
      nodes.add(cluster.newDatabase());
      nodes.get(nodes.size() - 1).execute(schema);
    }
    for (ConnectionInfo from : nodes) {
      for (ConnectionInfo to : nodes) {
        if (!from.equals(to)) {
          TestStream link =
              new TestStream(cluster, from.name(), from, to)
                  .withSource("node.name", from.name())
                  .withSink("conflict.policy", "latest-wins");
          link.apply = link.apply.named(from.name() + "-to-" + to.name());
          links.add(link);
        }
      }
    }
  }

  public Nodes withSinks(String key, String value) {
    links.forEach(link -> link.withSink(key, value));
    return this;
  }

  public Nodes keyed() {
    links.forEach(TestStream::keyed);
    return this;
  }

  public Nodes start() throws SQLException {
    links.forEach(TestStream::deploy);
    for (TestStream link : links) {
      link.awaitProgress(progress -> !progress.loading());
    }
    return this;
  }

  /** Waits until every node has every other's load of a table. */
  public void awaitLoaded(String table) {
    for (TestStream link : links) {
      link.awaitHealthy(
          () ->
              !link.target
                  .query(
                      "SELECT 1 FROM lockstep.tables WHERE name = ? AND source_table = ?",
                      link.name,
                      table)
                  .isEmpty());
    }
  }

  /** Runs a script on each node in turn, while no node hears of another. */
  public void apart(String... scripts) throws Exception {
    links.forEach(link -> link.stop(link.apply));
    for (int i = 0; i < scripts.length; i++) {
      Script.run(nodes.get(i), scripts[i]);
    }
    links.forEach(link -> link.connect.resume(link.apply.name()));
  }

  public void assertConverges() throws SQLException {
    for (TestStream link : links) {
      link.catchUp();
    }
    for (TestStream link : links) {
      assertThat(link.differences()).as(link.apply.name()).isEmpty();
    }
  }

  @Override
  public void close() throws SQLException {
    for (TestStream link : links) {
      link.close();
    }
  }
}
