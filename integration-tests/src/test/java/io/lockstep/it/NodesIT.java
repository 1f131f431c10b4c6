package io.lockstep.it;

import static java.util.stream.Collectors.toMap;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.cli.demo.MultiMasterBank;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.Nodes;
import io.lockstep.rig.OpenTransaction;
import io.lockstep.rig.TcpProxy;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Set;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Several writable nodes. */
class NodesIT {
  private static final String TABLE =
      "CREATE TABLE t (id int PRIMARY KEY, v text, n numeric(12, 2) NOT NULL DEFAULT 0); ALTER TABLE t REPLICA IDENTITY FULL";

  private static String versions(ConnectionInfo node) throws SQLException {
    return node.query("SELECT versions FROM lockstep.versioned").get(0);
  }

  private static long records(Topics topics, ConnectionInfo node) throws Exception {
    return topics.count(node.name() + ".public.t");
  }

  @Test
  void theLatestOfEachPairOfWritesWinsOnEveryNodeAndTheLoserIsKept() throws Exception {
    try (Nodes nodes =
            new Nodes(
                    Cluster.shared(),
                    3,
                    TABLE + "; INSERT INTO t SELECT id, 'seed', 100 FROM generate_series(1, 8) id")
                .withSinks("additive.columns", "public.t.n")
                .keyed()
                .start();
        Topics topics = new Topics(Cluster.shared())) {
      nodes.apart(
          "UPDATE t SET v = 'a', n = n + 1 WHERE id IN (1, 2, 5); DELETE FROM t WHERE id IN (3, 4); INSERT INTO t VALUES (10, 'a', 1), (11, 'a', 0); UPDATE t SET id = 20 WHERE id = 6",
          "UPDATE t SET v = 'b', n = n + 10 WHERE id IN (1, 3, 6); DELETE FROM t WHERE id IN (2, 4); INSERT INTO t VALUES (10, 'b', 10), (11, 'b', 0); DELETE FROM t WHERE id = 11",
          // The insert that comes to nothing must not make its row look newer.
          "UPDATE t SET n = n + 0.5 WHERE id = 7; INSERT INTO t VALUES (5, 'c'), (7, 'c') ON CONFLICT DO NOTHING; INSERT INTO t VALUES (8, 'c') ON CONFLICT (id) DO UPDATE SET v = 'c'");
      nodes.assertConverges();
      assertThat(nodes.nodes.get(2).query("SELECT t::text FROM t ORDER BY id"))
          .containsExactly(
              "(1,b,111.00)",
              "(3,b,10.00)",
              "(5,a,101.00)",
              "(6,b,10.00)",
              "(7,seed,100.50)",
              "(8,c,100.00)",
              "(10,b,11.00)",
              "(20,seed,100.00)");
      String kept =
          "SELECT concat_ws(' ', kind, resolution, source_new ->> 'v', target_row ->> 'v') FROM lockstep.conflicts WHERE source_new ->> 'id' = '1'";
      assertThat(nodes.nodes.get(0).query(kept))
          .containsExactly("update_origin_differs applied b a");
      assertThat(nodes.nodes.get(1).query(kept))
          .containsExactly("update_origin_differs dropped a b");

      // A new row owes nothing to the deleted one, whose amount both nodes took away.
      nodes.nodes.get(2).execute("INSERT INTO t VALUES (4, 'again', 7)");
      nodes.assertConverges();
      assertThat(records(topics, nodes.nodes.get(2)))
          .as("its load and its own three writes")
          .isEqualTo(8 + 3);
      assertThatThrownBy(() -> nodes.nodes.get(0).execute("TRUNCATE t"))
          .hasMessageContaining("Use DELETE");
    }
  }

  @Test
  void aWriteBeatsWhatItsNodeHadSeenFromAClockThatIsAheadAndOldTombstonesGo() throws Exception {
    try (Nodes nodes =
        new Nodes(Cluster.shared(), 2, TABLE).withSinks("tombstone.retention.ms", "0").start()) {
      ConnectionInfo ahead = nodes.nodes.get(0);
      String versions = versions(ahead);
      ahead.execute(
          "INSERT INTO t VALUES (1, 'first'), (2, 'first'), (3, 'first'); UPDATE "
              + versions
              + " SET lockstep_time = lockstep_time + 86400e6 WHERE id < 3; UPDATE t SET v = 'tomorrow'");
      nodes.assertConverges();
      nodes
          .nodes
          .get(1)
          .execute("UPDATE t SET v = 'today' WHERE id = 1; DELETE FROM t WHERE id > 1");
      nodes.assertConverges();
      assertThat(ahead.query("SELECT v FROM t")).containsExactly("today");
      for (ConnectionInfo node : nodes.nodes) {
        String kept = versions(node);
        nodes
            .links
            .get(0)
            .awaitHealthy(
                () ->
                    node.query("SELECT id FROM " + kept + " ORDER BY id")
                        .equals(List.of("1", "2")));
      }
    }
  }

  @Test
  void partitionsOddKeysAndATableThatIsAddedConverge() throws Exception {
    String schema =
        """
        CREATE TABLE "Odd 'p'" ("time" timestamptz, "k%" text, found boolean, PRIMARY KEY ("time", "k%")) PARTITION BY LIST ("k%");
        CREATE TABLE p1 PARTITION OF "Odd 'p'" FOR VALUES IN ('x'); CREATE TABLE p2 PARTITION OF "Odd 'p'" DEFAULT;
        ALTER TABLE p1 REPLICA IDENTITY FULL; ALTER TABLE p2 REPLICA IDENTITY FULL; INSERT INTO p1 VALUES ('2024-01-01 00:00+00', 'x', true)""";
    try (Nodes nodes = new Nodes(Cluster.shared(), 2, schema).start()) {
      nodes.apart(
          "SET TimeZone = 'Asia/Tokyo'; UPDATE \"Odd 'p'\" SET \"k%\" = 'y'",
          "UPDATE p1 SET found = false");
      nodes.assertConverges();
      assertThat(nodes.nodes.get(0).query("SELECT \"k%\" || found FROM \"Odd 'p'\" ORDER BY 1"))
          .containsExactly("xfalse", "ytrue");
      nodes.nodes.get(0).execute(TABLE + "; INSERT INTO t VALUES (1, 'early')");
      nodes.nodes.get(1).execute(TABLE);
      nodes.awaitLoaded("t");
      nodes.nodes.get(1).execute("UPDATE t SET v = 'later'");
      nodes.links.get(1).awaitEqual();
    }
  }

  @Test
  void rowsThatDifferBeforeTheyHaveVersionsStopTheSink() throws Exception {
    try (Nodes nodes = new Nodes(Cluster.shared(), 2, TABLE)) {
      nodes.nodes.get(0).execute("INSERT INTO t VALUES (1, 'here')");
      nodes.nodes.get(1).execute("INSERT INTO t VALUES (1, 'there')");
      nodes.links.forEach(TestStream::deploy);
      assertThat(nodes.links.get(0).sinkFailure())
          .contains("the row (1) was loaded with no version", "make the nodes equal");
    }
  }

  @Test
  void aNodesLoadLeavesOutTheRowsThatOthersWrote() throws Exception {
    try (Nodes nodes =
            new Nodes(Cluster.shared(), 2, TABLE).withSinks("load.existing.rows", "merge").keyed();
        Topics topics = new Topics(Cluster.shared())) {
      ConnectionInfo own = nodes.nodes.get(0);
      nodes.nodes.get(1).execute("INSERT INTO t VALUES (1, 'loaded')");
      nodes
          .start()
          .apart("INSERT INTO t VALUES (2, 'own')", "INSERT INTO t VALUES (3, 'streamed')");
      nodes.assertConverges();
      String lsn = own.query("SELECT pg_current_wal_lsn()").get(0);
      nodes.links.get(0).askForReload("t");
      nodes
          .links
          .get(0)
          .awaitHealthy(
              () ->
                  nodes
                      .nodes
                      .get(1)
                      .query("SELECT loaded_lsn > ?::pg_lsn FROM lockstep.tables", lsn)
                      .contains("t"));
      nodes.assertConverges();
      assertThat(records(topics, own)).as("its own row, streamed and reloaded").isEqualTo(2);
    }
  }

  @Test
  void withNoPolicyChangesStillNeverComeBack() throws Exception {
    try (Nodes nodes =
            new Nodes(Cluster.shared(), 2, "CREATE TABLE t (line text)")
                .withSinks("conflict.policy", "fail")
                .keyed();
        Topics topics = new Topics(Cluster.shared())) {
      nodes.start().apart("INSERT INTO t VALUES ('a')", "INSERT INTO t VALUES ('b')");
      nodes.assertConverges();
      nodes.assertConverges(); // An echo would have come by now.
      for (ConnectionInfo node : nodes.nodes) {
        assertThat(records(topics, node)).isOne();
      }
    }
  }

  /** {@link NodesLong} has servers of its own, and crashes them. */
  @Test
  void concurrentTransfersAllCountAcrossALinkThatIsCut() throws Exception {
    try (Nodes nodes =
            new Nodes(Cluster.shared(), 3, "")
                .withSinks("additive.columns", "public.accounts.balance");
        TcpProxy proxy = new TcpProxy(nodes.nodes.get(1), Duration.ZERO)) {
      MultiMasterBank bank =
          MultiMasterBank.create(
              nodes.nodes.stream().collect(toMap(ConnectionInfo::name, node -> node)), 100);
      TestStream cut = nodes.links.get(0).withSink("connection.url", proxy.database().jdbcUrl());
      nodes.start();
      try (MultiMasterBank.Business unused = bank.open(2, Duration.ofMillis(30))) {
        proxy.sever(true);
        cut.awaitHealthy(
            () -> bank.books().values().stream().allMatch(books -> books.transfers() > 200));
        proxy.sever(false);
        proxy.cutAfterNextCommit().get(2, TimeUnit.MINUTES);
      }
      nodes.assertConverges();
      assertThat(Set.copyOf(bank.books().values()))
          .singleElement()
          .matches(MultiMasterBank.Books::addUp);
    }
  }

  @Test
  void aSinkWaitsForANewColumnAndKeepsWhatThisNodeWroteInIt() throws Exception {
    try (Nodes nodes =
        new Nodes(Cluster.shared(), 2, TABLE + "; INSERT INTO t VALUES (1), (2)").start()) {
      String add = "ALTER TABLE t ADD c int DEFAULT 1; UPDATE t SET c = 5 WHERE id = ";
      nodes.nodes.get(0).execute(add + 1);
      nodes
          .links
          .get(0)
          .awaitHealthy(
              () ->
                  nodes
                      .nodes
                      .get(1)
                      .query("SELECT state || ': ' || waiting_for FROM lockstep.status")
                      .toString()
                      .contains(
                          "streaming: this node to get its peer's DDL for table public.t, such as: ALTER"));
      nodes.nodes.get(1).execute(add + 2);
      nodes.assertConverges();
      assertThat(nodes.nodes.get(1).query("SELECT c FROM t")).containsExactly("5", "5");
    }
  }

  @Test
  void aWriteFromANodeThatLackedAColumnWinsTheWholeRow() throws Exception {
    String schema =
        """
        CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE rest PARTITION OF t DEFAULT;
        ALTER TABLE one REPLICA IDENTITY FULL; ALTER TABLE rest REPLICA IDENTITY FULL; INSERT INTO t VALUES (1), (2), (3)""";
    String add =
        "ALTER TABLE t ADD c int DEFAULT 1, ADD \"100%?\" text; ALTER TABLE t ALTER c SET DEFAULT 2;";
    try (Nodes nodes = new Nodes(Cluster.shared(), 3, schema).start()) {
      ConnectionInfo first = nodes.nodes.get(0);
      ConnectionInfo last = nodes.nodes.get(2);
      nodes.nodes.get(1).execute(add);
      first.execute(add + "UPDATE t SET c = 5, \"100%?\" = 'new'");
      last.execute("UPDATE t SET v = 'old' WHERE id < 3; INSERT INTO t VALUES (4, 'old')");
      nodes
          .links
          .get(0)
          .awaitHealthy(() -> first.query("SELECT id FROM t WHERE v = 'old'").size() == 3);
      last.execute(add);

      nodes.links.forEach(TestStream::awaitEqual);
      nodes.assertConverges();
      assertThat(first.query("SELECT t::text FROM t ORDER BY id"))
          .containsExactly("(1,old,1,)", "(2,old,1,)", "(3,,5,new)", "(4,old,1,)");
      assertThat(
              first.query(
                  "SELECT concat_ws(' ', target_row ->> 'id', target_row ->> 'c', source_new) FROM lockstep.conflicts WHERE source_new ->> 'c' = '1' ORDER BY 1"))
          .containsExactly("1 5 {\"c\": \"1\"}", "2 5 {\"c\": \"1\"}", "4 2 {\"c\": \"1\"}");
    }
  }

  @Test
  void aColumnThatTheSinksLeaveOutIsDroppedUnderWritesAndRemoveTakesTheTriggersOut()
      throws Exception {
    try (Nodes nodes =
        new Nodes(Cluster.shared(), 2, TABLE + "; INSERT INTO t VALUES (1)")
            .withSinks("column.exclude.list", "public.t.n")
            .start()) {
      for (ConnectionInfo dropping : nodes.nodes) {
        dropping.execute("ALTER TABLE t DROP n");
        for (TestStream link : nodes.links) {
          link.source.execute("UPDATE t SET v = concat(v, 'x')");
          link.catchUp();
        }
      }
      nodes.assertConverges();
      ConnectionInfo node = nodes.nodes.get(0);
      assertThat(node.query("SELECT v FROM t")).containsExactly("xxxx");

      for (TestStream link : nodes.links) {
        link.command(0, "remove", "--yes");
      }
      node.execute("INSERT INTO t VALUES (2); TRUNCATE t");
      assertThat(
              node.query(
                  "SELECT relname FROM pg_class WHERE relname ~ '^version(s_|ed)' UNION SELECT tgname FROM pg_trigger"))
          .isEmpty();
    }
  }

  @Test
  void aRenamedColumnKeepsItsValues() throws Exception {
    try (Nodes nodes =
        new Nodes(Cluster.shared(), 2, TABLE).withSinks("load.existing.rows", "merge").start()) {
      nodes.apart("INSERT INTO t VALUES (1, 'a')", "INSERT INTO t VALUES (2, 'b')");
      nodes.assertConverges();
      for (ConnectionInfo node : nodes.nodes) {
        node.execute("ALTER TABLE t RENAME v TO renamed");
      }
      for (TestStream link : nodes.links) {
        link.awaitHealthy(
            () ->
                link.target.query("SELECT shape ~ 'renamed' FROM lockstep.layouts").contains("t"));
        assertThat(link.target.query("SELECT renamed FROM t ORDER BY id"))
            .containsExactly("a", "b");
      }
    }
  }

  @Test
  void aReplacedPrimaryKeyStopsTheSinksUntilTheTableIsMadeEqual() throws Exception {
    try (Nodes nodes = new Nodes(Cluster.shared(), 2, TABLE).start()) {
      nodes.apart("INSERT INTO t VALUES (1, 'a')", "INSERT INTO t VALUES (2, 'b')");
      nodes.assertConverges();
      for (ConnectionInfo node : nodes.nodes) {
        node.execute("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (v)");
      }
      for (TestStream link : nodes.links) {
        assertThat(link.sinkFailure())
            .contains("its primary key has changed from [id] to [v]", "load.existing.rows=merge");
      }
      nodes.withSinks("load.existing.rows", "merge");
      for (TestStream link : nodes.links) {
        link.restartSink();
      }
      nodes.assertConverges();
      nodes.apart("UPDATE t SET id = 3 WHERE v = 'a'", "UPDATE t SET id = 4 WHERE v = 'a'");
      nodes.assertConverges();
      assertThat(nodes.nodes.get(0).query("SELECT id FROM t ORDER BY v")).containsExactly("4", "2");
    }
  }

  @Test
  void anUpsertThatWaitsForARowHoldsNothingAndLeavesNothing() throws Exception {
    try (Nodes nodes =
        new Nodes(
                Cluster.shared(),
                2,
                TABLE + "; CREATE UNIQUE INDEX ON t (v); INSERT INTO t VALUES (1, 'one')")
            .withSinks("tombstone.retention.ms", "0")
            .start()) {
      TestStream link = nodes.links.get(0);
      FutureTask<Void> upsert =
          new FutureTask<>(
              () -> {
                link.source.execute(
                    "INSERT INTO t VALUES (1) ON CONFLICT (id) DO UPDATE SET n = t.n + 10");
                return null;
              });
      try (OpenTransaction holder = new OpenTransaction(link, "SELECT FROM t FOR UPDATE")) {
        new Thread(upsert).start();
        link.awaitHealthy(
            () ->
                !link.source
                    .query(
                        "SELECT 1 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query LIKE 'INSERT INTO t %'")
                    .isEmpty());
        holder.run("UPDATE t SET n = n + 1; COMMIT");
      }
      upsert.get();
      link.source.execute("INSERT INTO t VALUES (2, 'one') ON CONFLICT DO NOTHING");
      nodes.assertConverges();
      assertThat(link.target.query("SELECT n FROM t")).containsExactly("11.00");
      String versions = versions(link.source);
      link.awaitHealthy(() -> link.source.query("SELECT id FROM " + versions).equals(List.of("1")));
    }
  }

  @Test
  void keysThatAreSpelledTwoWaysOrChangeTheirTypeConverge() throws Exception {
    String schema =
        """
        CREATE EXTENSION citext; CREATE TYPE side AS ENUM ('left'); CREATE DOMAIN place AS side;
        CREATE TABLE t (name citext, p place, v text, code varchar(5) DEFAULT 'k', PRIMARY KEY (name, p, code));
        ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES ('Bob', 'left'), ('Ann', 'left')""";
    try (Nodes nodes = new Nodes(Cluster.shared(), 2, schema).start()) {
      nodes
          .nodes
          .get(0)
          .execute(
              "UPDATE t SET name = 'bob' WHERE name = 'Bob'; UPDATE t SET name = 'Bob' WHERE name = 'bob'");
      nodes.assertConverges();
      assertThat(nodes.nodes.get(1).query("SELECT name FROM t ORDER BY 1"))
          .containsExactly("Ann", "Bob");

      nodes.links.forEach(link -> link.stop(link.apply));
      for (TestStream link : nodes.links) {
        link.source.execute(
            "UPDATE t SET v = current_database(); ALTER TABLE t ALTER code TYPE text");
        link.awaitHealthy(
            () ->
                link.source
                    .query(
                        "SELECT atttypid::regtype FROM lockstep.versioned JOIN pg_attribute ON attrelid = versions WHERE attname = 'code'")
                    .contains("text"));
      }
      nodes.links.forEach(TestStream::restartSink);
      nodes.assertConverges();
      assertThat(nodes.nodes.get(0).query("SELECT DISTINCT v FROM t"))
          .containsExactly(nodes.nodes.get(1).name());
    }
  }

  @Test
  void aRowThatMovesToAnotherPartitionTakesOverWhatItsKeyCarried() throws Exception {
    String schema =
        """
        CREATE TABLE t (id int PRIMARY KEY, n int NOT NULL) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE rest PARTITION OF t DEFAULT;
        ALTER TABLE one REPLICA IDENTITY FULL; ALTER TABLE rest REPLICA IDENTITY FULL; INSERT INTO t VALUES (1, 5), (2, 70)""";
    try (Nodes nodes =
        new Nodes(Cluster.shared(), 2, schema)
            .withSinks("additive.columns", "public.t.n")
            .start()) {
      nodes.apart("DELETE FROM t WHERE id = 1", "DELETE FROM t WHERE id = 1");
      nodes.assertConverges();
      nodes.nodes.get(0).execute("UPDATE t SET id = 1");
      nodes.assertConverges();
      assertThat(nodes.nodes.get(1).query("SELECT t::text FROM t")).containsExactly("(1,70)");
      assertThatThrownBy(() -> nodes.nodes.get(0).execute("TRUNCATE one"))
          .hasMessageContaining("Use DELETE");
    }
  }

  @Test
  void aClashOnAnotherUniqueKeyNamesBothRows() throws Exception {
    try (Nodes nodes =
        new Nodes(Cluster.shared(), 2, TABLE + "; CREATE UNIQUE INDEX ON t (v)").start()) {
      nodes.apart("INSERT INTO t VALUES (1, 'secret')", "INSERT INTO t VALUES (2, 'secret')");
      assertThat(nodes.links.get(0).sinkFailure())
          .contains("the row (1) of node " + nodes.nodes.get(0).name(), "the row (2) of this node")
          .doesNotContain("secret");
      nodes.links.get(1).sinkFailure();

      for (ConnectionInfo node : nodes.nodes) {
        node.execute("UPDATE t SET v = id");
      }
      nodes.links.forEach(TestStream::restartSink);
      nodes.assertConverges();
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      CREATE TABLE t (id int, n int); ALTER TABLE t REPLICA IDENTITY FULL | no primary key
      CREATE TABLE t (id int PRIMARY KEY, n int) | REPLICA IDENTITY FULL
      CREATE TABLE t (id int PRIMARY KEY, n float8); ALTER TABLE t REPLICA IDENTITY FULL | is double precision
      """)
  void whatCannotConvergeIsRefusedByTable(String schema, String cause) throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(schema)) {
      link.withSource("node.name", "a")
          .withSink("conflict.policy", "latest-wins")
          .withSink("additive.columns", "public.t.n")
          .deploy();
      assertThat(link.sinkFailure()).contains("table public.t", cause);
    }
  }

  @Test
  void aRoleThatMayNotInstallTheTriggersIsGivenTheirSql() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.source.execute(
          TABLE
              + "; CREATE ROLE node_reader LOGIN REPLICATION PASSWORD 'x'; GRANT SELECT ON t TO node_reader; CREATE PUBLICATION given FOR TABLE t");
      link.capture =
          ConnectorSpec.source(link.name, link.source.as("node_reader", "x"))
              .with("node.name", "a")
              .with("publication.name", "given");
      link.connect.deploy(link.capture);
      String message = link.failureOf(link.capture);
      link.source.execute(
          message.substring(message.indexOf("CREATE SCHEMA"), message.indexOf("Then let")));
      link.restart(link.capture);
      link.start().source.execute("INSERT INTO t VALUES (1)");
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void checkFindsWhatWouldNotConvergeAndSequencesThatWouldCollide() throws Exception {
    TestStream link =
        Cluster.shared()
            .link()
            .onBoth(
                "CREATE TABLE a (id serial PRIMARY KEY, n real); CREATE TABLE b (id int GENERATED BY DEFAULT AS IDENTITY (INCREMENT 2) PRIMARY KEY)");
    link.target.execute("ALTER TABLE b ALTER id RESTART 2");
    assertThat(
            Command.run(
                1,
                "check",
                "--source",
                Command.url(link.source),
                "--target",
                Command.url(link.target),
                "--source-set",
                "node.name=a",
                "--sink-set",
                "conflict.policy=latest-wins",
                "--sink-set",
                "additive.columns=public.a.n, public.b.absent"))
        .contains(
            "Sequence public.a_id_seq can give the same id",
            "REPLICA IDENTITY FULL",
            "\"n\" of public.a is real",
            "no column \"absent\" in table public.b")
        .doesNotContain("b_id_seq");
  }

  @Test
  void withoutNodeNamesReplicasChain() throws Exception {
    try (TestStream first = Cluster.shared().link();
        TestStream second = Cluster.shared().link(first.target)) {
      first.withSource("node.name", "a");
      second.withSource("publication.autocreate.mode", "all_tables").start();
      first.source.execute(TABLE + "; INSERT INTO t VALUES (1, 'loaded')");
      first.start();
      second.awaitEqual();
      first.source.execute("UPDATE t SET v = 'streamed'");
      first.assertEqualOnceCaughtUp();
      second.assertEqualOnceCaughtUp();
      assertThat(second.target.query("SELECT name FROM lockstep.progress"))
          .containsExactly(second.name);
    }
  }
}
