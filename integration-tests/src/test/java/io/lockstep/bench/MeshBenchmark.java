package io.lockstep.bench;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.lockstep.cli.demo.MultiMasterBank;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Cluster;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import org.awaitility.core.ConditionFactory;
import picocli.CommandLine;

@CommandLine.Command(
    name = "mesh",
    mixinStandardHelpOptions = true,
    showDefaultValues = true,
    description =
        "Measures three writable nodes' transactions a second, as a share of one standalone server's.")
final class MeshBenchmark implements Callable<Integer> {
  private static final int TELLERS = 6;

  @CommandLine.Option(names = "--seconds", description = "How long the tellers work.")
  int seconds = 20;

  @CommandLine.Option(names = "--accounts", split = ",", description = "The bank's sizes.")
  List<Integer> sizes = List.of(100, 100_000);

  @Override
  public Integer call() throws Exception {
    try (Cluster cluster = Cluster.own("benchmark", Benchmark.tuning(List.of()))) {
      List<EmbeddedPostgres> servers =
          List.of(cluster.sourceServer(), cluster.targetServer(), cluster.addPostgres("third"));
      rate(cluster, servers, sizes.get(0));
      System.out.println(
          "One run "
              + Report.machine(cluster)
              + ".\n\n| Accounts | Standalone | Mesh | Share |\n|--:|--:|--:|--:|");
      for (int accounts : sizes) {
        double alone = rate(cluster, servers.subList(0, 1), accounts);
        double mesh = rate(cluster, servers, accounts);
        System.out.printf(
            Locale.ROOT,
            "| %,d | %,.0f | %,.0f | %.0f%% |%n",
            accounts,
            alone,
            mesh,
            100 * mesh / alone);
      }
    }
    return 0;
  }

  /** The transfers, over the time until every node has them all. */
  private double rate(Cluster cluster, List<EmbeddedPostgres> servers, int accounts)
      throws Exception {
    Map<String, ConnectionInfo> nodes = new HashMap<>();
    for (EmbeddedPostgres server : servers) {
      ConnectionInfo node = cluster.newDatabase(server.admin());
      nodes.put(node.name(), node);
    }
    MultiMasterBank bank = MultiMasterBank.create(nodes, accounts);
    List<ConnectorSpec> connectors = servers.size() == 1 ? List.of() : bank.connectors();
    connectors.forEach(cluster.worker().client()::deploy);
    ConditionFactory timeout =
        await().atMost(Duration.ofMinutes(10)).pollInterval(Duration.ofMillis(250));
    timeout.until(bank.caughtUp());
    long started = System.nanoTime();
    try (MultiMasterBank.Business unused = bank.open(TELLERS / servers.size(), Duration.ZERO)) {
      Thread.sleep(seconds * 1_000L);
    }
    timeout.until(bank.caughtUp());
    double elapsed = (System.nanoTime() - started) / 1e9;
    connectors.forEach(connector -> cluster.worker().client().delete(connector.name()));
    Set<MultiMasterBank.Books> books = Set.copyOf(bank.books().values());
    assertThat(books).singleElement().matches(MultiMasterBank.Books::addUp);
    return books.iterator().next().transfers() / elapsed;
  }
}
