package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.OpenTransaction;
import io.lockstep.rig.SchemaComparison;
import io.lockstep.rig.TestStream;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Test;

/**
 * What {@code schema.capture} and {@code schema.evolution=full} must never do, and how a stop is
 * mended.
 */
class FullSchemaGuardsIT {
  private static final String TABLE =
      "CREATE TABLE t (id serial PRIMARY KEY, v text); INSERT INTO t (v) VALUES ('a'), ('b')";

  private static TestStream started(String sql) throws SQLException {
    TestStream link = Cluster.shared().link().full();
    link.source.execute(sql);
    return link.start();
  }

  private static boolean has(ConnectionInfo database, String relation) throws SQLException {
    return database.query("SELECT to_regclass(?) IS NOT NULL", relation).contains("t");
  }

  @Test
  void renamesAndNewTablesNeedNoReloadAndNoEndOfOtherTransactions() throws Exception {
    try (TestStream link = Cluster.shared().linkFromOwnServer().full()) {
      link.source.execute(
          TABLE
              + "; CREATE TABLE busy (id int PRIMARY KEY); CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id)");
      link.start();
      List<String> versions = link.target.query("SELECT xmin FROM t");
      try (OpenTransaction open = new OpenTransaction(link, "INSERT INTO busy VALUES (1)")) {
        link.stop(link.capture);
        link.source.execute(
            "CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); INSERT INTO p VALUES (1); CREATE INDEX ON p (id DESC); ALTER TABLE p RENAME id TO n");
        // Settings of the triggers that any role can spoil.
        link.source.execute(
            "SET lockstep.parts = 'x(0,1)'; SET lockstep.command = 'x'; BEGIN ISOLATION LEVEL SERIALIZABLE; ALTER TABLE p ADD c int; COMMIT");
        link.source.execute(
            "INSERT INTO t (v) VALUES ('c'); ALTER TABLE t RENAME v TO w; INSERT INTO t (w) VALUES ('d'); ALTER TABLE t RENAME TO u; ALTER TABLE u ADD v int DEFAULT 3; CREATE TABLE t (n int); INSERT INTO t VALUES (1); UPDATE t SET n = 2; INSERT INTO u (w) VALUES ('e')");
        link.connect.resume(link.capture.name());
        link.awaitSameSchema();
        open.run("COMMIT");
      }
      assertThat(link.target.query("SELECT xmin FROM u WHERE id <= 2")).isEqualTo(versions);
      link.awaitHealthy(() -> link.target.query("SELECT last_value FROM t_id_seq").contains("5"));
    }
  }

  @Test
  void aRewriteIsInvisibleUntilItsReload() throws Exception {
    try (TestStream link = Cluster.shared().linkFromOwnServer().full()) {
      link.source.execute(TABLE + "; CREATE TABLE busy (id int PRIMARY KEY)");
      link.start();
      try (OpenTransaction open = new OpenTransaction(link, "INSERT INTO busy VALUES (1)")) {
        link.source.execute("ALTER TABLE t ADD r float8 DEFAULT random()");
        link.source.execute("INSERT INTO busy VALUES (2)");
        link.awaitProblem("public.t", "waits for the transaction of backend");
        assertThat(link.target.query("SELECT count(*) FROM busy UNION ALL SELECT count(*) FROM t"))
            .containsExactly("0", "2");
        assertThat(
                link.target.query(
                    "SELECT count(*) FROM pg_attribute WHERE attrelid = 't'::regclass AND attname = 'r'"))
            .containsExactly("0");
        open.run("COMMIT");
      }
      link.awaitSameSchema();
    }
  }

  @Test
  void theApplicationsDdlSucceedsWhateverIsBroken() throws Exception {
    try (TestStream link = started(TABLE)) {
      link.stop(link.capture);
      int step = 0;
      for (String lock :
          List.of(
              "LOCK lockstep.schema_log",
              "LOCK lockstep.schema_readers",
              "CREATE TABLE first (id int)")) {
        try (OpenTransaction unused = new OpenTransaction(link, lock)) {
          migrate(link, ++step);
        }
      }
      for (String damage :
          List.of(
              "DROP FUNCTION lockstep.describe_objects",
              "DROP TABLE lockstep.full_identities",
              "DROP TABLE lockstep.schema_log")) {
        link.source.execute(damage);
        migrate(link, ++step);
      }
      link.connect.resume(link.capture.name());
      link.awaitSameSchema();
      link.source.execute("CREATE TABLE logged (id int); ALTER TABLE logged SET UNLOGGED");
      link.source.execute(
          "SET lockstep.capturing = on; ALTER TABLE t ADD unlogged int DEFAULT 1; INSERT INTO t (v) VALUES ('x')");
      link.awaitSameSchema();
      link.source.execute("SET lockstep.capturing = on; COMMENT ON TABLE t IS 'no row follows'");
      link.awaitSameSchema();
    }
  }

  @Test
  void reassignedObjectsAreFoundAmongLoggedCommands() throws Exception {
    try (TestStream link = started(TABLE)) {
      String roles = "%1$s_a TO %1$s_b".formatted(link.name);
      link.source.execute(
          "CREATE ROLE %1$s_a; CREATE ROLE %1$s_b; CREATE TABLE born (id int); ALTER TABLE born OWNER TO %1$s_a; REASSIGN OWNED BY %2$s"
              .formatted(link.name, roles));
      link.awaitSameSchema();
      link.stop(link.capture);
      link.source.execute(
          "COMMENT ON TABLE t IS 'logged'; REASSIGN OWNED BY %1$s_b TO %1$s_a"
              .formatted(link.name));
      link.connect.resume(link.capture.name());
      link.awaitSameSchema();
    }
  }

  private static void migrate(TestStream link, int step) throws SQLException {
    link.source.execute(
        "SET statement_timeout = '10s'; CREATE TABLE n%1$s (id int); INSERT INTO n%1$s VALUES (1); UPDATE n%1$s SET id = 2; ALTER TABLE t ADD c%1$s int DEFAULT %1$s; INSERT INTO t (v) VALUES ('%1$s')"
            .formatted(step));
  }

  @Test
  void noOtherRoleCanWriteTheLogAndNoOtherKeyIsTaken() throws Exception {
    try (TestStream link = started(TABLE)) {
      String role = link.name + "_writer";
      link.source.execute("CREATE ROLE %1$s; GRANT pg_write_all_data TO %1$s".formatted(role));
      assertThatThrownBy(
              () ->
                  link.source.execute(
                      "SET ROLE " + role + "; INSERT INTO lockstep.schema_log VALUES ('{}')"))
          .hasMessageContaining("row-level security");
      String key = link.apply.config().get("schema.signing.key");
      link.withSink("schema.signing.key", "another key that is long enough").restartSink();
      link.source.execute("DROP TABLE t");
      assertThat(link.sinkFailure()).contains("not signed with this sink's schema.signing.key");
      assertThat(has(link.target, "t")).isTrue();
      link.withSink("schema.signing.key", key).restartSink();
      link.awaitSameSchema();
    }
  }

  @Test
  void anOperatorsObjectsStayAndAStopCanBeSkipped() throws Exception {
    try (TestStream link = started(TABLE + "; CREATE TABLE gone (id int PRIMARY KEY)")) {
      link.target.execute(
          "CREATE INDEX own ON t (v); GRANT SELECT ON t TO pg_monitor; CREATE TABLE mine (id int); CREATE VIEW report AS TABLE gone");
      link.source.execute("ALTER TABLE t RENAME TO u; ALTER TABLE u ADD r float8 DEFAULT random()");
      link.awaitEqual();
      link.source.execute("INSERT INTO u (v) VALUES ('c'); DROP TABLE gone");
      assertThat(link.sinkFailure())
          .contains(
              "DROP TABLE public.gone failed",
              "view report depends",
              "lockstep skip --object 'table public.gone'");
      assertThat(link.target.query("SELECT count(*) FROM u")).containsExactly("2");
      link.command(0, "skip", "--yes", "--object", "table public.gone");
      link.awaitEqual();
      assertThat(
              link.target.query(
                  "SELECT to_regclass('own') IS NOT NULL AND to_regclass('mine') IS NOT NULL AND to_regclass('report') IS NOT NULL AND has_table_privilege('pg_monitor', 'u', 'SELECT')"))
          .containsExactly("t");
    }
  }

  @Test
  void aSkippedObjectTakesItsDependentsWithIt() throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .full()
            .withSink("skip.objects", "type public.mood; table public.log")) {
      link.source.execute(
          TABLE
              + "; CREATE TYPE mood AS ENUM ('calm'); CREATE TABLE log (id int PRIMARY KEY); INSERT INTO log VALUES (1)");
      link.start();
      link.source.execute(
          "ALTER TABLE t ADD m mood DEFAULT 'calm'; CREATE VIEW moods AS SELECT m FROM t; INSERT INTO t (v) VALUES ('c'); INSERT INTO log VALUES (2); TRUNCATE log");
      link.catchUp();
      assertThat(link.target.query("SELECT t::text FROM t ORDER BY id"))
          .containsExactly("(1,a)", "(2,b)", "(3,c)");
      assertThat(has(link.target, "moods") || has(link.target, "log")).isFalse();
      assertThat(link.command(0, "status")).contains("type public.mood: skip.objects names it");
      link.withSink("skip.objects", null).restartSink();
      link.source.execute("COMMENT ON TYPE mood IS 'back'; COMMENT ON TABLE t IS 'touched'");
      link.catchUp();
      assertThat(link.target.query("SELECT t::text FROM t WHERE id = 1")).containsExactly("(1,a)");
      link.askForReload("public.t");
      link.askForReload("public.log");
      link.awaitSameSchema();
    }
  }

  @Test
  void whatIsExcludedOrMaskedNeverReachesTheTargetsDefinitions() throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .full()
            .withSource("table.exclude.list", "public.hidden")
            .withSource("column.exclude.list", "public.t.gone")
            .withSource("column.mask.with.3.chars", "public.t.card,public.t.late")) {
      link.source.execute(
          "CREATE TABLE hidden (id int PRIMARY KEY, s text DEFAULT 'secret'); CREATE TABLE t (id int PRIMARY KEY, card text UNIQUE DEFAULT 'secret' CHECK (card <> 'secret2'), gone text DEFAULT 'secret', h int REFERENCES hidden); INSERT INTO t VALUES (1, 'x'), (2, 'y')");
      link.start();
      link.source.execute(
          "ALTER TABLE t ADD late text DEFAULT 'secret'; CREATE VIEW v AS TABLE hidden; CREATE INDEX ON t (gone); INSERT INTO t VALUES (3, 'z')");
      link.catchUp();
      assertThat(link.target.query("SELECT t::text FROM t ORDER BY id"))
          .containsExactly("(1,***,,***)", "(2,***,,***)", "(3,***,,***)");
      assertThat(has(link.target, "hidden") || has(link.target, "v")).isFalse();
      link.source.execute("CREATE TABLE refers (card text REFERENCES t (card))");
      link.catchUp();
      link.source.execute(
          "ALTER TABLE t ALTER id TYPE bigint; ALTER TABLE t RENAME late TO exposed");
      link.awaitProblem("is held back");
      link.source.execute("COMMENT ON TABLE t IS 'while it is held back'");
      assertThat(link.target.query("SELECT count(*) FROM t")).containsExactly("3");
      link.withSource("column.mask.with.3.chars", "public.t.card,public.t.exposed")
          .restart(link.capture);
      link.catchUp();
      assertThat(link.target.query("SELECT exposed FROM t")).containsExactly("***", "***", "***");
      assertThat(DefinitionsLong.read(link.target).all().toString())
          .contains("public.t")
          .doesNotContain("secret");
    }
  }

  @Test
  void aRoleThatIsNoSuperuserFollowsOwnersThatItMayTakeOn() throws Exception {
    try (TestStream link = Cluster.shared().link().full()) {
      String sink = link.name + "_sink";
      link.target.execute(
          "CREATE ROLE %1$s LOGIN CREATEROLE PASSWORD 'p'; ALTER ROLE %1$s SET session_replication_role = replica; ALTER DATABASE %2$s OWNER TO %1$s"
              .formatted(sink, link.target.name()));
      link.withSink("connection.username", sink).withSink("connection.password", "p");
      link.source.execute(
          """
          CREATE ROLE %1$s; CREATE SCHEMA app AUTHORIZATION %1$s; CREATE TABLE app.t (id serial PRIMARY KEY, v text); ALTER TABLE app.t OWNER TO %1$s, ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
          CREATE TABLE moved (id int PRIMARY KEY); ALTER TABLE moved OWNER TO %1$s; CREATE TABLE plain (id int PRIMARY KEY REFERENCES moved); INSERT INTO app.t (v) VALUES ('a'); CREATE EXTENSION hstore;
          CREATE FUNCTION secret() RETURNS int SECURITY DEFINER LANGUAGE sql AS 'SELECT 1'; GRANT EXECUTE ON FUNCTION secret TO %1$s"""
              .formatted(link.name + "_app"));
      link.start();
      link.source.execute(
          "ALTER TABLE app.t ALTER v TYPE int USING 7; INSERT INTO app.t (v) VALUES (8); INSERT INTO moved VALUES (1); INSERT INTO plain VALUES (1); COMMENT ON TABLE moved IS 'x'; CREATE INDEX ON moved (id DESC)");
      link.awaitEqual();
      link.catchUp();
      assertThat(
              link.target.query(
                  "SELECT tableowner FROM pg_tables WHERE tablename IN ('t', 'moved', 'plain') ORDER BY tablename"))
          .containsExactly(link.name + "_app", sink, link.name + "_app");
      assertThat(
              link.target.query(
                  "SELECT has_function_privilege(?, 'secret()', 'EXECUTE')", link.name + "_app"))
          .containsExactly("f");
      assertThat(SchemaComparison.differences(link.source, link.target))
          .allMatch(
              difference ->
                  difference.matches(".*(owner of|forced row security|ROUTINE public.secret).*"));
    }
  }

  @Test
  void deployChoosesFullOnlyForAnEmptyOrAdoptedTargetAndRemoveLeavesNoTrace() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.onBoth("CREATE TABLE t (id int PRIMARY KEY)")
          .source
          .execute("INSERT INTO t VALUES (1); CREATE INDEX extra ON t (id DESC)");
      assertThat(link.command(2, "deploy", "--sink-set", "schema.evolution=full"))
          .contains("not empty", "lockstep adopt");
      assertThat(link.command(0, "deploy")).contains("schema.evolution=basic", "not empty");
      link.catchUp();
      List<String> version = link.target.query("SELECT xmin FROM t");
      assertThat(link.command(1, "adopt", "--yes")).contains("CREATE INDEX extra");
      link.target.execute("CREATE INDEX extra ON t (id DESC)");
      assertThat(link.command(0, "adopt", "--yes"))
          .contains("event triggers", "now uses schema.evolution=full");
      link.source.execute(
          "DROP INDEX extra; CREATE TABLE keyless (n int); CREATE VIEW v AS TABLE keyless");
      link.awaitSameSchema();
      assertThat(link.target.query("SELECT xmin FROM t")).isEqualTo(version);
      link.command(0, "verify");
      assertThat(link.command(0, "remove", "--yes")).contains("the event triggers");
      assertThat(
              link.source.query(
                  "SELECT (SELECT count(*) FROM pg_event_trigger) + (SELECT count(*) FROM pg_namespace WHERE nspname = 'lockstep') + (SELECT count(*) FROM pg_class WHERE relreplident = 'f')"))
          .containsExactly("0");
    }
  }

  @Test
  void captureIsRefusedWithoutTheRightOrBesideAPublicationOfAllTables() throws Exception {
    try (TestStream link = Cluster.shared().link().full()) {
      String role = link.name + "_plain";
      link.source.execute(
          "CREATE PUBLICATION theirs FOR ALL TABLES; CREATE ROLE %1$s LOGIN REPLICATION PASSWORD 'p'; ALTER DATABASE %2$s OWNER TO %1$s"
              .formatted(role, link.source.name()));
      assertThat(link.connect.validate(link.capture).get("schema.capture"))
          .contains("schema.capture.beside.publications=theirs");
      assertThat(
              link.connect.validate(
                  link.capture.with("schema.capture.beside.publications", "theirs")))
          .isEmpty();
      assertThat(
              link.connect
                  .validate(link.capture.with("database.user", role).with("database.password", "p"))
                  .get("schema.capture"))
          .contains("may not create event triggers");
      assertThat(link.command(0, "deploy", "--source", Command.url(link.source.as(role, "p"))))
          .contains("schema.evolution=basic", "may not create event triggers");
    }
  }

  @Test
  void aBasicSinkFollowsACapturedStreamByItsTableSchemas() throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .full()
            .withSink("schema.evolution", "basic")
            .withSink("schema.signing.key", null)) {
      link.source.execute(
          TABLE
              + "; CREATE TABLE other (id int PRIMARY KEY, old int, new int); INSERT INTO other VALUES (1, 2, 3); CREATE TABLE p (id int PRIMARY KEY, a int) PARTITION BY HASH (id); CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 0); CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 1); INSERT INTO p SELECT n, n FROM generate_series(1, 9) n");
      link.start();
      link.source.execute(
          "ALTER TABLE t RENAME v TO w; ALTER TABLE t ADD v int DEFAULT 1; INSERT INTO t (w) VALUES ('c'); ALTER TABLE other DROP old; ALTER TABLE other RENAME new TO old; ALTER TABLE p RENAME a TO b; INSERT INTO p SELECT n, n FROM generate_series(11, 19) n; CREATE VIEW v AS TABLE t");
      link.awaitWell();
      link.source.execute(
          "ALTER TABLE t RENAME TO swapping; ALTER TABLE other RENAME TO t; ALTER TABLE swapping RENAME TO other; INSERT INTO t VALUES (2, 2); CREATE TABLE born (n int); INSERT INTO born VALUES (1)");
      link.awaitWell();
      assertThat(has(link.target, "v")).isFalse();
    }
  }

  @Test
  void aLargeTransactionWithDdlIsNotSpeculated() throws Exception {
    try (TestStream link = Cluster.shared().link().full().streaming()) {
      link.source.execute(TABLE);
      link.start();
      link.source.execute(
          "INSERT INTO t (v) SELECT n FROM generate_series(1, 20000) n; CREATE INDEX ON t (v); CREATE TABLE born (n int)");
      link.source.execute("INSERT INTO t (v) SELECT n FROM generate_series(1, 20000) n");
      link.source.execute("COMMENT ON TABLE t IS 'after a speculation'");
      link.awaitSameSchema();
    }
  }

  @Test
  void overlappingSerializableMigrationsBothCommitAndARefreshInTheirGapIsKept() throws Exception {
    try (TestStream link =
        started(
            TABLE
                + "; CREATE TABLE u (id int PRIMARY KEY); CREATE MATERIALIZED VIEW tally AS SELECT count(*) FROM t")) {
      link.stop(link.capture);
      String begin = "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; ";
      try (OpenTransaction first =
              new OpenTransaction(link, begin + "ALTER TABLE t DROP CONSTRAINT t_pkey");
          OpenTransaction second =
              new OpenTransaction(link, begin + "ALTER TABLE u DROP CONSTRAINT u_pkey")) {
        first.run("ALTER TABLE t DROP v");
        second.run("COMMIT");
        first.run("COMMIT");
      }
      link.source.execute("INSERT INTO t DEFAULT VALUES; REFRESH MATERIALIZED VIEW tally");
      link.connect.resume(link.capture.name());
      link.awaitSameSchema();
      assertThat(link.target.query("TABLE tally")).containsExactly("3");
    }
  }

  @Test
  void labelsThatAreRenamedAndAddedWhileUnitsAreHeldCanBeUsed() throws Exception {
    try (TestStream link =
        started(
            "CREATE TYPE mood AS ENUM ('a', 'z'); CREATE TABLE t (m mood); INSERT INTO t VALUES ('a'), ('z')")) {
      link.stop(link.capture);
      for (String sql :
          List.of(
              "ALTER TYPE mood RENAME VALUE 'z' TO 'y'",
              "CREATE TYPE born AS ENUM ('a')",
              "ALTER TYPE born ADD VALUE 'b'",
              "CREATE TABLE u AS SELECT 'b'::born",
              "ALTER TYPE mood ADD VALUE 'z' BEFORE 'y'",
              "ALTER TYPE mood ADD VALUE 'c'",
              "INSERT INTO t VALUES ('c'), ('z')")) {
        link.source.execute(sql);
      }
      link.connect.resume(link.capture.name());
      link.awaitSameSchema();
    }
  }

  @Test
  void anOperatorsColumnIsNotTakenOverAndTheirPartitionIsNotDropped() throws Exception {
    try (TestStream link =
        started(
            TABLE
                + "; CREATE TABLE p (id int) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1)")) {
      link.target.execute(
          "ALTER TABLE t ADD c int; CREATE TABLE archive PARTITION OF p FOR VALUES IN (2); INSERT INTO p VALUES (2)");
      link.source.execute("DROP TABLE p; ALTER TABLE t ADD c int DEFAULT 5");
      assertThat(link.sinkFailure())
          .contains("column public.t.c, and the target has one of its own");
      link.target.execute("ALTER TABLE t DROP c");
      link.restartSink();
      link.awaitEqual();
      assertThat(link.target.query("TABLE archive")).containsExactly("2");
    }
  }
}
