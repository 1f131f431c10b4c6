package io.lockstep.bench;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.lockstep.cli.demo.MultiMasterBank;
import io.lockstep.cli.demo.SynchronousBank;
import io.lockstep.cli.deploy.NodeConnectors;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.Cluster;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "mesh",
    mixinStandardHelpOptions = true,
    showDefaultValues = true,
    description =
        "Measures the transactions a second of three writable nodes of each kind, as a share of one standalone server's.")
final class MeshBenchmark implements Callable<Integer> {
  private static final int LONE_COMMITS = 500;

  private enum Kind {
    STANDALONE,
    ASYNCHRONOUS,
    SYNCHRONOUS
  }

  @CommandLine.Option(names = "--seconds", description = "How long the tellers work.")
  int seconds = 20;

  @CommandLine.Option(names = "--accounts", split = ",", description = "The bank's sizes.")
  List<Integer> sizes = List.of(100, 100_000);

  @CommandLine.Option(
      names = "--tellers",
      split = ",",
      description = "How many tellers there are in all. Each is a multiple of three.")
  List<Integer> tellerCounts = List.of(6, 48);

  @CommandLine.ParentCommand Benchmark parent;

  private Cluster cluster;
  private List<EmbeddedPostgres> servers;

  @Override
  public Integer call() throws Exception {
    if (parent.bin != null) {
      System.setProperty("lockstep.postgres", parent.bin.toString());
    }
    try (Cluster own = Cluster.own("benchmark", Benchmark.tuning(parent.jvm))) {
      cluster = own;
      servers =
          List.of(cluster.sourceServer(), cluster.targetServer(), cluster.addPostgres("third"));
      // A round runs far less often than a row, so the compiler needs a minute or more.
      for (Kind kind :
          List.of(
              Kind.ASYNCHRONOUS,
              Kind.SYNCHRONOUS,
              Kind.SYNCHRONOUS,
              Kind.SYNCHRONOUS,
              Kind.SYNCHRONOUS)) {
        rate(kind, Collections.max(sizes), 24);
      }
      System.out.println(
          "One run "
              + Report.machine(cluster)
              + ".\n\n| Accounts | Tellers | Standalone | Asynchronous | Share | Synchronous | Share |\n|--:|--:|--:|--:|--:|--:|--:|");
      for (int accounts : sizes) {
        for (int tellers : tellerCounts) {
          double alone = rate(Kind.STANDALONE, accounts, tellers);
          double asynchronous = rate(Kind.ASYNCHRONOUS, accounts, tellers);
          double synchronous = rate(Kind.SYNCHRONOUS, accounts, tellers);
          System.out.printf(
              Locale.ROOT,
              "| %,d | %d | %,.0f | %,.0f | %.1f%% | %,.0f | %.1f%% |%n",
              accounts,
              tellers,
              alone,
              asynchronous,
              100 * asynchronous / alone,
              synchronous,
              100 * synchronous / alone);
        }
      }
      System.out.println("\n| A lone commit | Median | p99 |\n|---|--:|--:|");
      for (Kind kind : Kind.values()) {
        double[] millis = loneCommits(kind);
        System.out.printf(
            Locale.ROOT,
            "| %s | %.1f ms | %.1f ms |%n",
            kind.name().toLowerCase(Locale.ROOT),
            millis[millis.length / 2],
            millis[millis.length * 99 / 100]);
      }
    }
    return 0;
  }

  /** The transfers that commit, over the time until every node has them all. */
  private double rate(Kind kind, int accounts, int tellers) throws Exception {
    try (Mesh mesh = new Mesh(kind, accounts)) {
      long started = System.nanoTime();
      try (MultiMasterBank.Business unused =
          mesh.bank.open(tellers / mesh.nodes.size(), Duration.ZERO)) {
        Thread.sleep(seconds * 1_000L);
      }
      mesh.catchUp();
      double elapsed = (System.nanoTime() - started) / 1e9;
      Set<MultiMasterBank.Books> books = Set.copyOf(mesh.bank.books().values());
      assertThat(books).singleElement().matches(MultiMasterBank.Books::addUp);
      return books.iterator().next().transfers() / elapsed;
    }
  }

  /**
   * The sorted times of one-row updates on one node, with a pause after each in which the peers
   * catch up.
   */
  private double[] loneCommits(Kind kind) throws Exception {
    try (Mesh mesh = new Mesh(kind, LONE_COMMITS);
        Connection connection = mesh.nodes.values().iterator().next().connect()) {
      double[] millis = new double[LONE_COMMITS];
      for (int i = 0; i < millis.length; i++) {
        long started = System.nanoTime();
        Sql.run(connection, "UPDATE accounts SET balance = balance + 1 WHERE id = ?", i + 1);
        millis[i] = (System.nanoTime() - started) / 1e6;
        Thread.sleep(20);
      }
      Arrays.sort(millis);
      return millis;
    }
  }

  /** A bank in new databases, with its connectors running. */
  private final class Mesh implements AutoCloseable {
    final Kind kind;
    final Map<String, ConnectionInfo> nodes = new TreeMap<>();
    final MultiMasterBank bank;
    final List<ConnectorSpec> connectors;

    Mesh(Kind kind, int accounts) throws Exception {
      this.kind = kind;
      for (EmbeddedPostgres server : kind == Kind.STANDALONE ? servers.subList(0, 1) : servers) {
        ConnectionInfo node = cluster.newDatabase(server.admin());
        nodes.put(node.name(), node);
      }
      bank = MultiMasterBank.create(nodes, accounts);
      String stream = nodes.keySet().iterator().next();
      connectors =
          switch (kind) {
            case STANDALONE -> List.of();
            case ASYNCHRONOUS -> bank.connectors();
            case SYNCHRONOUS -> NodeConnectors.ofAll(stream, nodes);
          };
      connectors.forEach(cluster.worker().client()::deploy);
      catchUp();
    }

    void catchUp() throws SQLException {
      await()
          .atMost(Duration.ofMinutes(10))
          .pollDelay(Duration.ZERO)
          .pollInterval(Duration.ofMillis(250))
          .until(
              kind == Kind.SYNCHRONOUS
                  ? () -> SynchronousBank.sync(nodes.values())
                  : bank.caughtUp());
    }

    @Override
    public void close() {
      connectors.forEach(connector -> cluster.worker().client().delete(connector.name()));
      for (ConnectionInfo node : nodes.values()) {
        await()
            .ignoreExceptions()
            .untilAsserted(
                () ->
                    node.named("postgres")
                        .execute("DROP DATABASE " + node.name() + " WITH (FORCE)"));
      }
    }
  }
}
