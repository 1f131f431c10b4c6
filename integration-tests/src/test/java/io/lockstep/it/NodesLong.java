package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.awaitility.Awaitility.await;

import io.lockstep.cli.demo.MultiMasterBank;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.Nodes;
import io.lockstep.rig.TcpProxy;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The slow tests of writable nodes. */
@Execution(ExecutionMode.SAME_THREAD)
class NodesLong {
  @Test
  void theDemoConverges() throws Exception {
    assertThat(Command.run(0, "demo", "--nodes", "3", "--seconds", "5"))
        .contains("The nodes are identical");
  }

  @Test
  void theManualsCommandsMakeAMeshThatTakesLargeTransactionsOnBothSides() throws Exception {
    String schema =
        "CREATE TABLE t (id int PRIMARY KEY, v text, n int NOT NULL); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t SELECT id, '', 0 FROM generate_series(1, 100000) id";
    try (Nodes nodes = new Nodes(Cluster.shared(), 2, schema)) {
      for (TestStream link : nodes.links) {
        run(
            link,
            "deploy",
            "--sink",
            link.apply.name(),
            "--source-set",
            "node.name=" + link.name,
            "--source-set",
            "snapshot.mode=no_data",
            "--source-set",
            "streaming=parallel",
            "--sink-set",
            "conflict.policy=latest-wins",
            "--sink-set",
            "additive.columns=public.t.n");
      }
      for (TestStream link : nodes.links) {
        link.awaitProgress(progress -> !progress.loading());
      }
      nodes.apart("UPDATE t SET v = 'a', n = n + 1", "UPDATE t SET v = 'b', n = n + 10");
      nodes.assertConverges();
      TestStream first = nodes.links.get(0);
      assertThat(first.source.query("SELECT DISTINCT v || n FROM t")).containsExactly("b11");
      assertThat(run(first, "verify", "--no-hold")).contains("The target equals the source");
      String triggers = "SELECT tgname FROM pg_trigger WHERE tgname ~ 'lockstep'";
      run(first, "remove", "--yes");
      assertThat(first.source.query(triggers)).as("the other stream needs them").isNotEmpty();
      run(nodes.links.get(1), "remove", "--yes");
      for (TestStream link : nodes.links) {
        assertThat(
                link.source.query(
                    triggers
                        + " UNION SELECT nspname FROM pg_namespace WHERE nspname = 'lockstep'"))
            .isEmpty();
      }
    }
  }

  private static String run(TestStream link, String... arguments) throws Exception {
    return Command.run(
        0,
        Stream.concat(
                Stream.of(arguments),
                Stream.of(
                    "--source",
                    Command.url(link.source),
                    "--target",
                    Command.url(link.target),
                    "--connect",
                    Cluster.shared().worker().id(),
                    "--stream",
                    link.name))
            .toArray(String[]::new));
  }

  @ParameterizedTest
  @ValueSource(ints = {100, 100_000})
  void everyTransferCountsThroughCrashesAndACutLink(int accounts) throws Exception {
    try (Cluster cluster = Cluster.own("mesh", Cluster.Tuning.TESTS);
        Topics topics = new Topics(cluster)) {
      List<EmbeddedPostgres> servers =
          List.of(cluster.sourceServer(), cluster.targetServer(), cluster.addPostgres("third"));
      MultiMasterBank bank =
          MultiMasterBank.create(
              Map.of(
                  "a",
                  servers.get(0).admin(),
                  "b",
                  servers.get(1).admin(),
                  "c",
                  servers.get(2).admin()),
              accounts);
      try (TcpProxy proxy = new TcpProxy(servers.get(1).admin(), Duration.ZERO)) {
        bank.connectors()
            .forEach(
                connector ->
                    cluster
                        .worker()
                        .client()
                        .deploy(
                            connector.name().equals("a-to-b")
                                ? connector.with("connection.url", proxy.database().jdbcUrl())
                                : connector));
        catchUp(cluster, bank);
        try (MultiMasterBank.Business unused = bank.open(2, Duration.ofMillis(20))) {
          proxy.sever(true);
          awaitTransfers(servers.get(2), 300);
          servers.get(2).crash();
          servers.get(2).start();
          awaitTransfers(servers.get(2), 300);
          proxy.sever(false);
          proxy.cutAfterNextCommit().get(2, TimeUnit.MINUTES);
          cluster.worker().process().kill();
          cluster.worker().restart();
          servers.get(0).crash();
          servers.get(0).start();
          cluster.broker().process().kill();
          cluster.broker().restart();
          catchUp(cluster, bank);
          assertThat(bank.books().values())
              .as("while they write")
              .allMatch(MultiMasterBank.Books::addUp);
        }
        catchUp(cluster, bank);
        Map<String, MultiMasterBank.Books> books = bank.books();
        System.out.println(books);
        assertThat(Set.copyOf(books.values()))
            .singleElement()
            .matches(MultiMasterBank.Books::addUp);
        assertThat(servers.get(1).admin().query("SELECT DISTINCT branch FROM transfers"))
            .hasSize(3);

        long records = records(topics);
        catchUp(cluster, bank);
        catchUp(cluster, bank);
        assertThat(records(topics))
            .as("change records, once writes have stopped")
            .isEqualTo(records);
      }
    }
  }

  private static long records(Topics topics) throws Exception {
    long records = 0;
    for (String topic : topics.names("")) {
      records += topic.contains(".public.") ? topics.count(topic) : 0;
    }
    return records;
  }

  private static void awaitTransfers(EmbeddedPostgres server, int more) throws SQLException {
    Callable<Long> count =
        () ->
            Long.parseLong(
                server.admin().query("SELECT count(*) FROM transfers WHERE branch = 'a'").get(0));
    long goal = await().until(count, any -> true) + more;
    await()
        .atMost(Duration.ofMinutes(3))
        .pollInterval(Duration.ofMillis(500))
        .until(count, now -> now >= goal);
  }

  private static void catchUp(Cluster cluster, MultiMasterBank bank) throws SQLException {
    Callable<Boolean> caughtUp = bank.caughtUp();
    await()
        .atMost(Duration.ofMinutes(3))
        .pollInterval(Duration.ofMillis(500))
        .pollInSameThread()
        .until(
            () -> {
              assertThat(bank.connectors())
                  .allSatisfy(
                      connector ->
                          assertThat(cluster.worker().client().status(connector.name()).error())
                              .isEmpty());
              return caughtUp.call();
            });
  }
}
