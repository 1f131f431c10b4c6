package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.cli.deploy.NodeConnectors;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectWorker;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.Programs;
import io.lockstep.rig.SideBySide;
import io.lockstep.rig.SynchronousNodes;
import io.lockstep.rig.TestStream;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.Stream;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** Setting synchronous nodes up, running them and taking them down. */
class SynchronousNodesIT {
  private static final String TABLE =
      "CREATE TABLE t (id serial PRIMARY KEY, v text CHECK (v <> current_user))";

  private static String run(int exitCode, SynchronousNodes nodes, String node, String... arguments)
      throws Exception {
    Map<String, String> environment =
        Map.of(
            "LOCKSTEP_SOURCE",
            Command.url(nodes.nodes.get(node)),
            "LOCKSTEP_CONNECT",
            Cluster.shared().worker().url(),
            "LOCKSTEP_STREAM",
            nodes.stream);
    try (Command command = new Command(environment, "", arguments)) {
      return command.finish(exitCode);
    }
  }

  private static String[] asNode(String node, String... arguments) {
    return Stream.concat(
            Stream.of(arguments),
            Stream.of(
                "--source-set", "commit.mode=synchronous", "--source-set", "node.name=" + node))
        .toArray(String[]::new);
  }

  private static String client(ConnectionInfo database, String program, String... arguments)
      throws Exception {
    List<String> words = new ArrayList<>(List.of(Programs.bin(18).resolve(program).toString()));
    words.addAll(List.of(arguments));
    words.add(Command.url(database));
    try (Command command = new Command(new ProcessBuilder(words), Map.of(), "")) {
      return command.finish(0);
    }
  }

  @Test
  void pgbenchAndPsqlRunOnThreeNodesThatTheCommandsKeep() throws Exception {
    Cluster cluster = Cluster.shared();
    try (EmbeddedPostgres server = cluster.ownServer("18", Map.of())) {
      List<ConnectionInfo> databases = new ArrayList<>();
      while (databases.size() < 3) {
        ConnectionInfo node = Cluster.owned(cluster.newDatabase(server.admin()));
        server
            .admin()
            .execute(
                "GRANT pg_signal_backend TO %1$s; GRANT SET ON PARAMETER session_replication_role TO %1$s"
                    .formatted(node.user()));
        client(node, "pgbench", "-i", "-q", "--foreign-keys");
        node.execute(TABLE);
        databases.add(node);
      }
      try (SynchronousNodes nodes = new SynchronousNodes(cluster, databases)) {
        String peer = Command.url(databases.get(1));
        assertThat(run(0, nodes, "a", asNode("a", "check", "--target", peer)))
            .contains(
                "pgbench_history has no unique key",
                "t_id_seq can give the same",
                "t_v_check on public.t depends on");
        for (String node : nodes.nodes.keySet()) {
          // No session is ended, however slow the machine.
          run(0, nodes, node, asNode(node, "deploy", "--sink-set", "blocker.timeout.ms=60000"));
        }
        nodes.sync();
        ExecutorService threads = Executors.newCachedThreadPool();
        List<Future<String>> runs =
            databases.stream()
                .map(
                    node ->
                        threads.submit(
                            () ->
                                client(node, "pgbench", "--max-tries=1000", "-c", "2", "-T", "8")))
                .toList();
        client(
            databases.get(2),
            "psql",
            "-v",
            "ON_ERROR_STOP=1",
            "-c",
            "INSERT INTO t (v) VALUES ('psql')");
        assertThat(run(0, nodes, "a", "verify", "--target", peer)).contains("pgbench_history");
        long processed = 0;
        for (Future<String> each : runs) {
          processed +=
              Long.parseLong(
                  each.get().replaceFirst("(?s).*actually processed: ([1-9]\\d*).*", "$1"));
        }
        threads.shutdown();
        nodes.assertEqual();
        assertThat(
                databases
                    .get(0)
                    .query(
                        "SELECT count(*) FROM pgbench_history HAVING sum(delta) = (SELECT sum(bbalance) FROM pgbench_branches)"))
            .containsExactly(Long.toString(processed));
        assertThat(run(0, nodes, "b", "status")).contains("streaming", "round:", "0 waiting");
        assertThat(run(2, nodes, "a", "cutover", "--target", peer))
            .contains("not for synchronous nodes");

        server.admin().named(databases.get(0).name()).execute("CREATE TABLE scratch ()");
        databases.get(0).execute("SELECT lockstep.sync()");
        assertThat(run(1, nodes, "a", "status")).contains("public.scratch cannot be replicated");

        assertThat(run(0, nodes, "c", "remove", "-y"))
            .contains("ordinary commits", "-c-source", "-c-sink")
            .doesNotContain("may lack");
        assertIsOrdinary(databases.get(2));
        databases.get(0).execute("INSERT INTO t VALUES (2, 'goes on')");
        nodes.connectors.get("c").both().forEach(nodes.connect::deploy);
        assertThat(nodes.failureOf(nodes.connectors.get("c").sink()))
            .contains("another node named 'c'");
      }
    }
  }

  private static void assertIsOrdinary(ConnectionInfo database) throws SQLException {
    assertThat(
            database.query(
                "SELECT nspname FROM pg_namespace WHERE nspname = 'lockstep' UNION SELECT pubname FROM pg_publication"
                    + " UNION SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"))
        .isEmpty();
    database.execute(
        "CREATE TABLE afterwards (); DO $$ DECLARE t regclass; BEGIN FOR t IN SELECT relid FROM pg_stat_user_tables LOOP EXECUTE format('TRUNCATE %s CASCADE', t); END LOOP; END $$");
  }

  @Test
  void whatCannotBeKeptSafeIsRefused() throws Exception {
    try (EmbeddedPostgres server =
        Cluster.shared().ownServer("18", Map.of("max_prepared_transactions", "1"))) {
      ConnectionInfo database = Cluster.shared().newDatabase(server.admin());
      database.execute(
          """
          CREATE EXTENSION btree_gist; CREATE TABLE late (u int UNIQUE DEFERRABLE);
          CREATE TABLE rooms (id int, during int4range, PRIMARY KEY (id, during WITHOUT OVERLAPS));
          CREATE TABLE stays (id int, during int4range, FOREIGN KEY (id, PERIOD during) REFERENCES rooms);
          CREATE TABLE left_out (id int PRIMARY KEY); CREATE TABLE child (id int REFERENCES left_out);
          CREATE TRIGGER twice BEFORE UPDATE ON child FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger(); ALTER TABLE child ENABLE ALWAYS TRIGGER twice""");
      NodeConnectors node = NodeConnectors.of("refused", "a", database);
      ConnectClient connect = Cluster.shared().worker().client();
      assertThat(
              connect
                  .validate(node.source().with("table.exclude.list", "public.left_out"))
                  .toString())
          .contains(
              "max_prepared_transactions=0",
              "late_u_key",
              "has a PERIOD",
              "only one of them is replicated",
              "Trigger twice");
      assertThat(
              connect.validate(
                  node.source()
                      .with("streaming", "parallel")
                      .with("node.name", null)
                      .with("snapshot.mode", null)
                      .with("column.exclude.list", "a.b.c")
                      .with("value.converter", SideBySide.JSON)))
          .containsOnlyKeys(
              "streaming", "node.name", "snapshot.mode", "column.exclude.list", "value.converter");
      assertThat(
              connect.validate(
                  node.sink()
                      .with("conflict.policy", "latest-wins")
                      .with("table.exclude.list", "a.b")
                      .with("apply.workers", "8")))
          .containsOnlyKeys("conflict.policy", "table.exclude.list", "apply.workers");
      assertThat(
              connect.validate(
                  node.sink().with("commit.mode", null).with("blocker.timeout.ms", "5")))
          .containsOnlyKeys("blocker.timeout.ms");
      ConnectionInfo owned = Cluster.owned(database);
      assertThat(connect.validate(NodeConnectors.of("refused", "a", owned).sink()).toString())
          .contains("GRANT pg_signal_backend");
    }
  }

  @Test
  @Tag("slow")
  void aNodeThatDiffersStopsAndACopyOfItsPeerTakesItsPlace() throws Exception {
    try (EmbeddedPostgres server = Cluster.shared().ownServer("18", Map.of());
        SynchronousNodes nodes = SynchronousNodes.on(Cluster.shared(), server, 2)) {
      ConnectionInfo a = nodes.nodes.get("a");
      for (ConnectionInfo node : nodes.nodes.values()) {
        node.execute(TABLE + "; INSERT INTO t VALUES (1, 'same')");
      }
      nodes.start();
      nodes
          .nodes
          .get("b")
          .execute("SET session_replication_role = replica; UPDATE t SET v = 'differs'");
      a.execute("UPDATE t SET v = 'later'");
      assertThat(nodes.failureOf(nodes.connectors.get("b").sink()))
          .contains("public.t", "differs from its peers");

      Path dump = Cluster.shared().folder().resolve(a.name() + ".sql");
      client(a, "pg_dump", "--no-publications", "-f", dump.toString());
      a.execute("INSERT INTO t VALUES (2, 'after the copy')");
      ConnectionInfo staging = Cluster.shared().newDatabase(server.admin());
      client(staging, "psql", "-v", "ON_ERROR_STOP=1", "-f", dump.toString());
      assertThat(run(0, nodes, "a", "remove", "-y", "--source", Command.url(staging)))
          .contains("-a-source stays", "-a-sink stays");
      ConnectionInfo copy = Cluster.shared().newDatabase(server.admin());
      client(copy, "psql", "-v", "ON_ERROR_STOP=1", "-f", dump.toString());
      nodes
          .connectors
          .remove("b")
          .both()
          .forEach(connector -> nodes.connect.delete(connector.name()));
      nodes.nodes.remove("b");
      nodes.nodes.put("c", copy);
      nodes.connectors.put("c", NodeConnectors.of(nodes.stream, "c", copy));
      nodes.start();
      copy.execute("INSERT INTO t VALUES (3, 'from the copy')");
      nodes.assertEqual();
      assertThat(a.query("SELECT v FROM t")).hasSize(3);
    }
  }

  @Test
  @Tag("slow")
  void theBankSurvivesFaultsAndANodeIsRemovedWithKafkaGone() throws Exception {
    try (SynchronousFaults faults = new SynchronousFaults("synchronous", 1, 1)) {
      for (SynchronousFaults.Fault fault :
          EnumSet.complementOf(EnumSet.of(SynchronousFaults.Fault.FREEZE_A_WORKER))) {
        faults.deal(fault);
      }
      faults.finish();
      faults.cluster.broker().process().kill();
      ConnectionInfo node = faults.nodes.nodes.get("a");
      assertThat(Command.run(0, "remove", "-y", "--source", Command.url(node)))
          .contains("ordinary commits", "may lack", "could not be deleted");
      assertIsOrdinary(node);
      faults.cluster.broker().restart();
      assertThat(faults.nodes.failureOf(faults.nodes.connectors.get("a").source()))
          .contains("no longer a synchronous node");
      assertThat(node.query("SELECT to_regnamespace('lockstep')")).containsOnlyNulls();
    }
  }

  @Test
  @Tag("slow")
  void theDemoChecksItsBank() throws Exception {
    assertThat(Command.run(0, "demo", "--nodes", "3", "--synchronous", "--seconds", "5"))
        .contains("The nodes are identical.");
  }

  @Test
  @Tag("slow")
  void anOrdinaryStreamCopiesANodeWithItsPeersWrites() throws Exception {
    Cluster cluster = Cluster.shared();
    try (EmbeddedPostgres server = cluster.ownServer("18", Map.of());
        SynchronousNodes nodes = SynchronousNodes.on(cluster, server, 2);
        TestStream link = cluster.link(nodes.nodes.get("a"))) {
      nodes.start().onEach(TABLE);
      link.start();
      nodes.nodes.get("a").execute("INSERT INTO t VALUES (1, 'own')");
      nodes.nodes.get("b").execute("INSERT INTO t VALUES (2, 'peer')");
      nodes.sync();
      link.assertEqualOnceCaughtUp();
      assertThat(link.target.query("SELECT v FROM t")).containsExactlyInAnyOrder("own", "peer");
      link.command(0, "remove", "-y");
      nodes.nodes.get("a").execute("DELETE FROM t");
      nodes.assertEqual();
    }
  }

  @Test
  @Tag("slow")
  void aWorkerWithExactlyOnceSourcesStopsTheSink() throws Exception {
    Cluster cluster = Cluster.shared();
    try (EmbeddedPostgres server = cluster.ownServer("18", Map.of());
        ConnectWorker worker =
            cluster.addWorker(
                "exactly-once-nodes",
                Map.of("exactly.once.source.support", "enabled", "session.timeout.ms", "45000"),
                List.of());
        SynchronousNodes nodes = SynchronousNodes.on(cluster, server, 1)) {
      nodes.connect = worker.client();
      nodes.connectors.get("a").both().forEach(nodes.connect::deploy);
      assertThat(nodes.failureOf(nodes.connectors.get("a").sink()))
          .contains("exactly.once.source.support");
    }
  }
}
