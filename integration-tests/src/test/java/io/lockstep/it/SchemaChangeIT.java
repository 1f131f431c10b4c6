package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.jupiter.params.provider.ValueSource;

/** The target follows the source's DDL, or says why it cannot. It is never silently different. */
class SchemaChangeIT {
  private static final String TABLE =
      "CREATE TABLE t (id int PRIMARY KEY, a varchar(5) NOT NULL, n int)";
  private static final String ROWS = "INSERT INTO t VALUES (1, 'one', 1), (2, 'two', NULL)";
  private static final String PARTITIONED =
      """
      CREATE TABLE p (id int, k int, v text, PRIMARY KEY (id, k)) PARTITION BY LIST (k);
      CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
      CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2)
      """;
  private static final String PARTITIONED_ROWS =
      "INSERT INTO p SELECT id, 1 + id % 2, 'v' FROM generate_series(1, 6) id";

  static Stream<String> changes() {
    return Stream.of(
        "ALTER TABLE t ADD d text NOT NULL DEFAULT 'it''s; \\', ADD e int[] DEFAULT '{1}'",
        "INSERT INTO t VALUES (3, 'x', 3); ALTER TABLE t ADD d int DEFAULT 7; ALTER TABLE t ALTER d SET DEFAULT 8; INSERT INTO t VALUES (4, 'y', 4)",
        "ALTER TABLE t ADD r float8 DEFAULT random(), ADD s serial",
        "ALTER TABLE t ALTER a TYPE varchar(20); UPDATE t SET a = 'much longer than 5'",
        "ALTER TABLE t ALTER n TYPE bigint, ALTER id TYPE bigint; INSERT INTO t VALUES (5000000000, 'big', 5000000000)",
        "ALTER TABLE t ALTER n TYPE int USING n * 100",
        "ALTER TABLE t ALTER a TYPE int USING length(a); INSERT INTO t VALUES (3, 3, 3)",
        "ALTER TABLE t DROP a; INSERT INTO t VALUES (3, 3)",
        "ALTER TABLE t DROP n; ALTER TABLE t ADD n text; INSERT INTO t VALUES (3, 'x', 'text')",
        "ALTER TABLE t RENAME a TO b; ALTER TABLE t RENAME id TO key; UPDATE t SET b = 'new' WHERE key = 1",
        "ALTER TABLE t RENAME a TO x; ALTER TABLE t RENAME n TO a; ALTER TABLE t RENAME x TO n",
        "ALTER TABLE t RENAME TO u; INSERT INTO u VALUES (3, 'x', 3)",
        "DROP TABLE t; " + TABLE + "; INSERT INTO t VALUES (9, 'nine', 9)",
        "ALTER TABLE t ALTER a DROP NOT NULL; INSERT INTO t VALUES (3, NULL, 3)",
        "ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET id = id + 10",
        "CREATE SCHEMA \"New S\"; CREATE TABLE \"New S\".\"T?\" (\"i;d\" int PRIMARY KEY, v numeric(5, 2)); INSERT INTO \"New S\".\"T?\" VALUES (1, 1.5)",
        "ALTER TABLE p ADD d int DEFAULT 4; UPDATE p SET d = 5 WHERE id = 1",
        "DROP TABLE p1",
        "ALTER TABLE p1 RENAME TO p1_old; UPDATE p SET v = 'renamed'",
        "ALTER TABLE p DETACH PARTITION p1; INSERT INTO p1 VALUES (9, 1, 'alone')",
        "TRUNCATE p2; UPDATE p SET k = 2 WHERE id = 2");
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("changes")
  void aTargetThatWasMadeByHandFollows(String ddl) throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(TABLE + "; " + PARTITIONED)) {
      follow(link, ddl);
    }
  }

  @ParameterizedTest(name = "{0}")
  @ValueSource(
      strings = {
        "CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3); INSERT INTO p VALUES (7, 3, 'new'); ALTER TABLE p ADD d int DEFAULT 4, ALTER v TYPE varchar",
        "ALTER TABLE p ADD d int DEFAULT 4; CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3); INSERT INTO p VALUES (7, 3, 'new', 5)",
        "ALTER TABLE p DETACH PARTITION p1; DELETE FROM p1 WHERE id = 2; ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1)",
        "CREATE TABLE y (LIKE p INCLUDING ALL) PARTITION BY HASH (id); CREATE TABLE y1 PARTITION OF y FOR VALUES WITH (MODULUS 1, REMAINDER 0);"
            + " INSERT INTO y VALUES (7, 3, 'deep'); ALTER TABLE p ATTACH PARTITION y FOR VALUES IN (3)",
        "DO $$ BEGIN EXECUTE format('ALTER PUBLICATION %I DROP TABLE p', (SELECT pubname FROM pg_publication)); END $$; DELETE FROM p WHERE id < 3",
        "ALTER TABLE p1 RENAME TO p1_old; UPDATE p SET v = 'renamed'",
        "TRUNCATE p1; DROP TABLE p2; INSERT INTO p VALUES (7, 1, 'left')",
        "CREATE TABLE p3 (LIKE p INCLUDING ALL); INSERT INTO p3 VALUES (7, 3, 'attached'); ALTER TABLE p ATTACH PARTITION p3 FOR VALUES IN (3)"
      })
  void aTargetThatTheSinkMadeFollows(String ddl) throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.source.execute(TABLE + "; " + PARTITIONED);
      follow(link, ddl);
      assertThat(
              link.target.query(
                  "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 't'::regclass AND contype = 'p'"))
          .containsExactly("PRIMARY KEY (id)");
    }
  }

  @ParameterizedTest(name = "{0}")
  @ValueSource(
      strings = {
        "ALTER TABLE p ADD d int DEFAULT 4",
        "ALTER TABLE p ALTER v TYPE text USING v || id",
        "TRUNCATE p1",
        "DROP TABLE p2"
      })
  void aTablePublishedAsItsRootIsFollowed(String ddl) throws Exception {
    try (TestStream link =
        Cluster.shared().link().withSource("publish.via.partition.root", "true")) {
      link.source.execute(TABLE + "; " + PARTITIONED);
      follow(link, ddl);
    }
  }

  @ParameterizedTest(name = "{0}")
  @ValueSource(strings = {"TRUNCATE p3", "DROP TABLE p3"})
  void aPartitionWithNoTableOfItsOwnNeverEmptiesItsRoot(String ddl) throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .onBoth(TABLE + "; " + PARTITIONED)
            .withSink("load.existing.rows", "replace")) {
      link.target.execute("CREATE TABLE rest PARTITION OF p DEFAULT");
      follow(
          link,
          "CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3); INSERT INTO p VALUES (7, 3, 'lodger')");
      link.source.execute(ddl);
      assertThat(link.sinkFailure()).contains("public.p3", "with those of others");
      assertThat(link.target.query("SELECT id FROM p")).hasSize(7);
      link.target.execute(
          "DELETE FROM rest; CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3); INSERT INTO p VALUES (7, 3, 'lodger')");
      link.restartSink();
      link.awaitEqual();
    }
  }

  @Test
  void aStreamThatWasTakenOverNeverEmptiesASharedTableForOnePartition() throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .withSource("snapshot.mode", "no_data")
            .withSource("publication.name", "old")) {
      link.source.execute(
          PARTITIONED + "; " + PARTITIONED_ROWS + "; CREATE PUBLICATION old FOR TABLE p");
      link.target.execute(
          "CREATE TABLE p (id int, k int, v text, PRIMARY KEY (id, k)); " + PARTITIONED_ROWS);
      link.source.query(
          "SELECT pg_create_logical_replication_slot(?, 'pgoutput')",
          link.capture.config().get("slot.name"));
      link.source.execute("TRUNCATE p1");
      link.deploy();
      assertThat(link.sinkFailure()).contains("was truncated");
      assertThat(link.target.query("SELECT id FROM p")).hasSize(6);
    }
  }

  @Test
  void aColumnThatComesBackInAParentComesBackInItsChildren() throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .onBoth(TABLE + "; CREATE TABLE child (PRIMARY KEY (id)) INHERITS (t)")) {
      link.source.execute(ROWS + "; INSERT INTO child VALUES (3, 'child', 3)");
      link.start().source.execute("ALTER TABLE t DROP n; UPDATE t SET a = 'x'");
      link.catchUp();
      link.source.execute("ALTER TABLE t ADD n int; UPDATE t SET n = id");
      link.awaitEqual();
    }
  }

  @Test
  void aRewriteInTheMiddleOfALookAtTheCatalogIsSeenWholeOrNotAtAll() throws Exception {
    TestStream link = Cluster.shared().link().withSource("publication.name", "given");
    link.source.execute(TABLE + "; CREATE PUBLICATION given FOR TABLE t");
    SourceConfig config = new SourceConfig(link.capture.config());
    try (Connection real = link.source.connect()) {
      Connection interrupted =
          (Connection)
              Proxy.newProxyInstance(
                  getClass().getClassLoader(),
                  new Class<?>[] {Connection.class},
                  (proxy, method, arguments) -> {
                    if (Arrays.toString(arguments).contains("AS type_parts")) {
                      link.source.execute(
                          "SET lock_timeout = '1min'; ALTER TABLE t ALTER n TYPE int USING n * 100");
                    }
                    return method.invoke(real, arguments);
                  });
      List<PublishedTable> before = new PublishedTableReader(config, real).tables();
      assertThat(new PublishedTableReader(config, interrupted).tables()).isEqualTo(before);
      assertThat(new PublishedTableReader(config, real).tables()).isNotEqualTo(before);
    }
  }

  @Test
  void aLockedTableHoldsNoOtherUp() throws Exception {
    try (TestStream link =
            Cluster.shared().linkFromOwnServer().onBoth(TABLE + "; " + PARTITIONED).start();
        Connection locker = link.source.connect();
        Statement statement = locker.createStatement()) {
      statement.execute("BEGIN; LOCK p1");
      link.source.execute(ROWS + "; ALTER TABLE t ADD d int DEFAULT 1");
      link.source.execute("ALTER TABLE t ADD e int DEFAULT 2");
      link.awaitHealthy(
          () ->
              !link.target
                  .query(
                      "SELECT 1 FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = 'e'")
                  .isEmpty());
    }
  }

  private static void follow(TestStream link, String ddl) throws SQLException {
    link.source.execute(ROWS + "; " + PARTITIONED_ROWS);
    link.start();
    link.source.execute(ddl);
    link.awaitEqual();
  }

  @Test
  void changesMadeWhileTheSourceConnectorIsStoppedAreNoticed() throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(TABLE)) {
      link.source.execute(ROWS);
      link.start().stop(link.capture);
      link.source.execute(
          "UPDATE t SET n = 5; ALTER TABLE t ALTER n TYPE int USING n + 1; CREATE TABLE later (id int PRIMARY KEY); INSERT INTO later VALUES (1)");
      link.connect.resume(link.capture.name());
      link.awaitEqual();
    }
  }

  @Test
  void aDroppedColumnKeepsItsDataEvenWhenItsNameComesBack() throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(TABLE)) {
      link.source.execute(ROWS);
      link.start();
      link.source.execute("ALTER TABLE t DROP a; INSERT INTO t VALUES (3, 3)");
      link.assertEqualOnceCaughtUp();
      assertThat(link.target.query("SELECT a FROM t ORDER BY id"))
          .containsExactly("one", "two", null);
      link.source.execute("ALTER TABLE t ADD a int DEFAULT 1");
      link.awaitEqual();
    }
  }

  @Test
  void withoutEvolutionTheSinkPrintsTheDdlAndGoesOnOnceItHasRun() throws Exception {
    try (TestStream link =
        Cluster.shared().link().onBoth(TABLE).withSink("schema.evolution", "none")) {
      link.source.execute(ROWS);
      link.start();
      link.source.execute("INSERT INTO t VALUES (3, 'first', 3)");
      link.source.execute(
          "ALTER TABLE t ADD d int DEFAULT 7, ALTER a TYPE text; INSERT INTO t VALUES (4, 'long enough', 4, 4)");
      String message = link.sinkFailure();
      assertThat(message).contains("public.t", "schema.evolution is none");
      assertThat(link.target.query("SELECT id FROM t ORDER BY id")).containsExactly("1", "2", "3");
      link.target.execute(message.substring(message.indexOf("ALTER TABLE")));
      link.restartSink();
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void aColumnThatWasAddedAheadOnTheTargetGetsTheSourcesOldValue() throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(TABLE)) {
      link.source.execute(ROWS);
      link.start().target.execute("ALTER TABLE t ADD d int");
      link.source.execute(
          "ALTER TABLE t ADD d int DEFAULT 7; INSERT INTO t VALUES (3, 'x', 3, NULL)");
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void aMissingTypeAndAMissingLabelAreReported() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      String type = "CREATE TYPE \"mo'od\" AS ENUM ('calm')";
      link.source.execute(
          type
              + "; CREATE TABLE t (id int PRIMARY KEY, m \"mo'od\"); INSERT INTO t VALUES (1, 'calm')");
      link.deploy();
      assertThat(link.sinkFailure()).contains("public.t", "mo'od", "Create the type");
      link.target.execute(type);
      link.restartSink();
      link.source.execute("ALTER TYPE \"mo'od\" ADD VALUE 'secret'");
      link.source.execute("INSERT INTO t VALUES (2, 'secret')");
      link.await().until(() -> link.sinkFailure().contains("ADD VALUE"));
      assertThat(link.sinkFailure()).doesNotContain("secret");
      link.target.execute("ALTER TYPE \"mo'od\" ADD VALUE 'secret'");
      link.restartSink();
      link.assertEqualOnceCaughtUp();
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "ALTER TYPE mood RENAME VALUE 'calm' TO 'still'",
        "ALTER TYPE pair ADD ATTRIBUTE c int"
      })
  void aTypeChangeThatAltersOldRowsIsReportedUntilTheTargetHasItToo(String ddl) throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .onBoth(
                "CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE pair AS (a int, b mood[]); CREATE TABLE t (id int PRIMARY KEY, p pair)")) {
      link.source.execute("INSERT INTO t VALUES (1, '(1,{calm})')");
      link.start().source.execute(ddl);
      assertThat(link.sinkFailure()).contains("the reload", "public.t", "type");
      link.target.execute(ddl);
      link.restartSink();
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void aColumnThatWouldChangeValuesIsRefused() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.source.execute(
          "CREATE TABLE t (id int PRIMARY KEY, price numeric(10, 4)); INSERT INTO t VALUES (1, 1.2345)");
      link.target.execute("CREATE TABLE t (id int PRIMARY KEY, price numeric(10, 2))");
      link.deploy();
      assertThat(link.sinkFailure()).contains("\"price\" is numeric(10,2)", "TYPE numeric(10,4)");
      assertThat(link.target.query("SELECT id FROM t")).isEmpty();
    }
  }
}
