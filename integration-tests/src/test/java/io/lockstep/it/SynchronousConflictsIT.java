package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.cli.deploy.NodeConnectors;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.synchronous.NodeSchema;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.SynchronousNodes;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/**
 * What clients of two synchronous nodes see. The tests share the nodes, and each has tables of its
 * own.
 */
@Execution(ExecutionMode.SAME_THREAD)
class SynchronousConflictsIT {
  private static final String SCHEMA =
      """
      CREATE EXTENSION citext;
      CREATE TABLE counters (id int PRIMARY KEY, n int);
      INSERT INTO counters SELECT id, 0 FROM generate_series(1, 40) id;
      CREATE TABLE keyless (n int, v json);
      INSERT INTO keyless VALUES (0, '{}'), (100, '{}'), (200, '{}');
      CREATE TABLE users (id int PRIMARY KEY, email text); CREATE UNIQUE INDEX ON users (lower(email));
      CREATE TABLE rooms (id int PRIMARY KEY, during int4range, EXCLUDE USING gist (during WITH &&));
      CREATE TABLE parents (id citext PRIMARY KEY) PARTITION BY HASH (id);
      CREATE TABLE parents0 PARTITION OF parents FOR VALUES WITH (MODULUS 2, REMAINDER 0);
      CREATE TABLE parents1 PARTITION OF parents FOR VALUES WITH (MODULUS 2, REMAINDER 1);
      INSERT INTO parents SELECT 'p' || id FROM generate_series(1, 20) id;
      CREATE TABLE children (parent citext REFERENCES parents, late citext REFERENCES parents INITIALLY DEFERRED);
      CREATE TABLE seats (id int PRIMARY KEY, seat int UNIQUE, n int); INSERT INTO seats VALUES (1, 1, 0), (2, 2, 0);
      CREATE TABLE chain (id int PRIMARY KEY, n int);
      CREATE FUNCTION chain() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        IF NEW.n > 0 THEN INSERT INTO chain VALUES (NEW.id + 1, NEW.n - 1); ELSIF NEW.id > 1000 THEN INSERT INTO children (late) VALUES ('none'); END IF; RETURN NULL; END $$;
      CREATE CONSTRAINT TRIGGER z AFTER INSERT ON chain INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION chain();
      CREATE TABLE nested (id int PRIMARY KEY, n int); INSERT INTO nested VALUES (1, 0);
      CREATE FUNCTION nested() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN UPDATE nested SET n = n + 1 WHERE n < 4; RETURN NULL; END $$;
      CREATE TRIGGER a AFTER UPDATE ON nested FOR EACH ROW EXECUTE FUNCTION nested();
      CREATE TABLE owners (id int PRIMARY KEY, n int); INSERT INTO owners VALUES (1, 0); CREATE TABLE pets (owner int REFERENCES owners);
      CREATE TRIGGER touch BEFORE UPDATE ON owners FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
      CREATE TABLE notes (v text)""";

  private static EmbeddedPostgres server;
  private static SynchronousNodes nodes;
  private static ConnectionInfo a;
  private static ConnectionInfo b;

  @BeforeAll
  static void start() throws SQLException {
    server = Cluster.shared().ownServer("18", Map.of());
    nodes = SynchronousNodes.on(Cluster.shared(), server, 2);
    a = nodes.nodes.get("a");
    b = nodes.nodes.get("b");
    a.execute(SCHEMA);
    b.execute(SCHEMA);
    // Only b is quick to end a blocker, so no test of a conflict depends on the machine's speed.
    nodes.connectors.compute(
        "a",
        (name, node) ->
            new NodeConnectors(node.source(), node.sink().with("blocker.timeout.ms", "60000")));
    nodes.start();
  }

  @AfterEach
  void theNodesAreEqual() throws SQLException {
    nodes.assertEqual();
  }

  @AfterAll
  static void stop() {
    nodes.close();
    server.close();
  }

  private static Connection begin(ConnectionInfo node, String sql) throws SQLException {
    Connection connection = node.connect();
    Sql.execute(connection, "BEGIN; " + sql);
    return connection;
  }

  /** The SQLSTATE that some statements end with, or "ok". */
  private static String outcome(Connection connection, String sql) {
    try {
      Sql.execute(connection, sql);
      return "ok";
    } catch (SQLException e) {
      return e.getSQLState();
    }
  }

  private static String outcome(ConnectionInfo node, String sql) throws SQLException {
    try (Connection connection = node.connect()) {
      return outcome(connection, sql);
    }
  }

  private static void awaitSealed(ConnectionInfo node) throws SQLException {
    try (Connection connection = node.open()) {
      nodes.awaitHealthy(() -> !new NodeSchema(connection).sealedSessions().isEmpty());
    }
  }

  private static void awaitWaiters(ConnectionInfo node, int count) {
    nodes.awaitHealthy(
        () ->
            node.query(
                        "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'")
                    .size()
                >= count);
  }

  @ParameterizedTest(name = "{0}")
  @CsvSource(
      delimiter = '#',
      quoteCharacter = '"',
      textBlock =
          """
      two updates # UPDATE counters SET n = n + 1 WHERE id = 1 # UPDATE counters SET n = n + 2 WHERE id = 1
      a delete and an update # DELETE FROM counters WHERE id = 2 # UPDATE counters SET n = 5 WHERE id = 2
      an update and a delete # UPDATE counters SET n = 5 WHERE id = 3 # DELETE FROM counters WHERE id = 3
      an update that changes nothing # UPDATE counters SET n = n WHERE id = 4 # UPDATE counters SET n = 7 WHERE id = 4
      a delete and an insert of the same # DELETE FROM counters WHERE id = 5; INSERT INTO counters VALUES (5, 0) # UPDATE counters SET n = 7 WHERE id = 5
      a row that was read FOR SHARE # UPDATE counters SET n = 1 WHERE id = 6 # SELECT FROM counters WHERE id = 6 FOR SHARE; INSERT INTO notes VALUES ('skew')
      REPEATABLE READ # UPDATE counters SET n = 1 WHERE id = 7 # SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; UPDATE counters SET n = 2 WHERE id = 7
      no key # UPDATE keyless SET n = 1 WHERE n = 0 # DELETE FROM keyless WHERE n = 0
      a primary key # INSERT INTO users VALUES (1, 'x') # INSERT INTO users VALUES (1, 'y')
      a unique expression # INSERT INTO users VALUES (2, 'Al') # INSERT INTO users VALUES (3, 'aL')
      an exclusion # INSERT INTO rooms VALUES (1, '[1,5)') # INSERT INTO rooms VALUES (2, '[4,9)')
      a child and its parent's delete # INSERT INTO children VALUES ('P1') # DELETE FROM parents WHERE id = 'p1'
      a parent's delete and a child # DELETE FROM parents WHERE id = 'p2' # INSERT INTO children VALUES ('p2')
      a child and its parent's new key # INSERT INTO children (late) VALUES ('p3') # UPDATE parents SET id = 'q3' WHERE id = 'p3'
      """)
  void theSecondToCommitIsRefused(String kind, String first, String second) throws Exception {
    try (Connection loser = begin(a, second)) {
      b.execute(first);
      assertThat(outcome(loser, "COMMIT")).as(kind).isEqualTo("40001");
    }
  }

  @Test
  void ofTwoCommitsAtOnceOneWins() throws Exception {
    for (int round = 1; round <= 20; round++) {
      String sql = "UPDATE counters SET n = n + 1 WHERE id = 10";
      try (Connection one = begin(a, sql);
          Connection other = begin(b, sql)) {
        CompletableFuture<String> first =
            CompletableFuture.supplyAsync(() -> outcome(one, "COMMIT"));
        assertThat(List.of(outcome(other, "COMMIT"), first.get())).containsOnlyOnce("ok");
      }
      nodes.sync();
      assertThat(b.query("SELECT n FROM counters WHERE id = 10"))
          .containsExactly(Integer.toString(round));
    }
  }

  @Test
  void aBlockerThatDoesNotCommitIsEnded() throws Exception {
    try (Connection idle = begin(b, "UPDATE counters SET n = -1 WHERE id = 11")) {
      a.execute("UPDATE counters SET n = 1 WHERE id = 11");
      b.execute("SELECT lockstep.sync()");
      assertThat(outcome(idle, "COMMIT")).matches("57P01|08006");
    }
    assertThat(b.query("SELECT n FROM counters WHERE id = 11")).containsExactly("1");
  }

  @Test
  void aTransactionThatDeadlocksWithTheApplyIsRefusedAtItsCommit() throws Exception {
    try (Connection local =
        begin(a, "SET deadlock_timeout = '1min'; UPDATE keyless SET n = 101 WHERE n = 100")) {
      b.execute(
          "UPDATE counters SET n = 1 WHERE id = 12; UPDATE keyless SET n = 102 WHERE n = 100");
      awaitWaiters(a, 1);
      assertThat(outcome(local, "UPDATE counters SET n = 2 WHERE id = 12; COMMIT"))
          .isEqualTo("40001");
    }
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '#',
      textBlock =
          """
      UPDATE seats SET seat = -seat; UPDATE seats SET seat = 3 + seat # UPDATE seats SET n = n + 1 WHERE id = 1 # SELECT n = 1 FROM seats WHERE id = 1
      UPDATE keyless SET n = n + 1 WHERE n >= 200 # UPDATE keyless SET n = n + 10 WHERE n >= 200 # SELECT true FROM keyless WHERE n = 211
      """)
  void anUpdateThatWaitsForTheApplyFindsItsRow(String peer, String waiting, String expected)
      throws Exception {
    try (Connection gate = begin(a, "SELECT FROM counters WHERE id = 13 FOR UPDATE");
        Connection local = a.connect()) {
      b.execute(peer + "; UPDATE counters SET n = n + 1 WHERE id = 13");
      nodes.awaitHealthy(
          () ->
              !a.query(
                      "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'")
                  .isEmpty());
      CompletableFuture<String> result =
          CompletableFuture.supplyAsync(() -> outcome(local, waiting));
      awaitWaiters(a, 2);
      Sql.execute(gate, "ROLLBACK");
      assertThat(result.get()).isEqualTo("ok");
    }
    assertThat(a.query(expected)).containsExactly("t");
  }

  @ParameterizedTest(name = "{0}")
  @CsvSource(
      delimiter = '#',
      quoteCharacter = '"',
      textBlock =
          """
      BEGIN ISOLATION LEVEL SERIALIZABLE; INSERT INTO notes VALUES ('gone'); COMMIT # 0A000
      BEGIN; INSERT INTO notes VALUES ('gone'); PREPARE TRANSACTION 'x' # 0A000
      INSERT INTO notes VALUES ('gone'); TRUNCATE keyless # 0A000
      INSERT INTO notes VALUES ('gone'); ALTER TABLE notes ADD w int # 0A000
      INSERT INTO notes VALUES ('gone'), (repeat('x', 17000000)) # 54000
      INSERT INTO notes VALUES ('gone'), (repeat('x', 9000000)); RESET ALL; INSERT INTO notes VALUES (repeat('x', 9000000)) # 54000
      INSERT INTO notes VALUES ('gone'); INSERT INTO chain VALUES (1000, 3) # 23503
      BEGIN; INSERT INTO notes VALUES ('gone'); SET CONSTRAINTS ALL IMMEDIATE; INSERT INTO notes VALUES ('gone'); SET CONSTRAINTS ALL IMMEDIATE; ROLLBACK # ok
      BEGIN; SAVEPOINT s; INSERT INTO notes VALUES ('gone'); ROLLBACK TO s; INSERT INTO notes VALUES ('kept'); COMMIT # ok
      BEGIN; SET CONSTRAINTS ALL IMMEDIATE; INSERT INTO notes VALUES ('kept'); SET CONSTRAINTS ALL IMMEDIATE; COMMIT # ok
      BEGIN ISOLATION LEVEL REPEATABLE READ; INSERT INTO chain VALUES (1, 3); COMMIT # ok
      UPDATE nested SET n = 1 # ok
      INSERT INTO notes VALUES ('; prepare transaction ''x'' ') # ok
      INSERT INTO notes SELECT string_agg(md5(n::text), '') FROM generate_series(1, 100000) n # ok
      SELECT pg_logical_emit_message(false, 'lockstep.commits', repeat('x', 32) || 'LSC', true) # ok
      """)
  void aTransactionIsEverywhereOrNowhere(String sql, String expected) throws SQLException {
    assertThat(outcome(a, sql)).isEqualTo(expected);
    nodes.sync();
    assertThat(b.query("SELECT v FROM notes WHERE v = 'gone'")).isEmpty();
  }

  @Test
  void aTransactionThatFailsAfterItsYesIsAppliedFromTheLog() throws SQLException {
    assertThat(
            outcome(
                a,
                "BEGIN; INSERT INTO notes VALUES ('held'); DECLARE c CURSOR WITH HOLD FOR SELECT 1 / n FROM generate_series(0, 1) n; COMMIT"))
        .isEqualTo("22012");
    nodes.sync();
    assertThat(a.query("SELECT v FROM notes WHERE v = 'held'")).hasSize(1);
  }

  @Test
  void aCancelledCommitHasAnUnknownOutcomeAndThePeerGoesOn() throws Exception {
    ConnectorSpec sink = nodes.connectors.get("a").sink();
    nodes.stop(sink);
    try (Connection waiting = begin(a, "INSERT INTO notes VALUES ('cancelled')")) {
      int pid = Sql.backendPid(waiting);
      CompletableFuture<String> result =
          CompletableFuture.supplyAsync(() -> outcome(waiting, "COMMIT"));
      awaitSealed(a);
      b.execute("INSERT INTO notes VALUES ('meanwhile')");
      a.query("SELECT pg_cancel_backend(?)", pid);
      assertThat(result.get()).isEqualTo("08007");
    } finally {
      nodes.connect.resume(sink.name());
    }
    nodes.sync();
    assertThat(a.query("SELECT v FROM notes WHERE v IN ('cancelled', 'meanwhile')"))
        .containsExactly("meanwhile");
  }

  @Test
  void aForeignKeyThatIsAddedLaterIsKept() throws Exception {
    nodes.onEach("CREATE TABLE orders (counter int)");
    b.execute("INSERT INTO orders VALUES (NULL)");
    nodes.onEach("ALTER TABLE orders ADD FOREIGN KEY (counter) REFERENCES counters");
    theSecondToCommitIsRefused(
        "a new key", "INSERT INTO orders VALUES (20)", "DELETE FROM counters WHERE id = 20");
  }

  @Test
  void columnsGoByNameAndValuesKeepTheirText() throws SQLException {
    a.execute(
        "CREATE TABLE \"Odd ?\" (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, \"t,%s\" text, f float8, d date, twice float8 GENERATED ALWAYS AS (f * 2) STORED, half float8 GENERATED ALWAYS AS (f / 2))");
    b.execute(
        "CREATE TABLE \"Odd ?\" (half float8 GENERATED ALWAYS AS (f / 2), twice float8 GENERATED ALWAYS AS (f * 2) STORED, d date, f float8, \"t,%s\" text, id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY)");
    nodes.sync();
    a.execute(
        "SET extra_float_digits = -10; INSERT INTO \"Odd ?\" (\"t,%s\", f, d) VALUES ('a\",\\(é)', pi(), '2020-02-03'), ('', NULL, NULL), (NULL, 'NaN', 'infinity')");
    a.execute(
        "UPDATE \"Odd ?\" SET f = f + 1 WHERE id = 1; UPDATE \"Odd ?\" SET id = DEFAULT WHERE id = 2");
    nodes.sync();
    String rows = "SELECT to_jsonb(t) FROM \"Odd ?\" t ORDER BY id";
    assertThat(b.query(rows)).hasSize(3).isEqualTo(a.query(rows));
    nodes.onEach("DROP TABLE \"Odd ?\"");
  }

  @Test
  void anyRoleCanWriteAndSyncButNotReadTheSecret() throws SQLException {
    a.execute(
        "CREATE ROLE clerk LOGIN PASSWORD 'x' IN ROLE pg_read_all_data; GRANT INSERT ON notes TO clerk");
    ConnectionInfo clerk = a.as("clerk", "x");
    assertThat(outcome(clerk, "INSERT INTO notes VALUES ('clerk')")).isEqualTo("ok");
    assertThat(outcome(b.as("clerk", "x"), "SELECT lockstep.sync()")).isEqualTo("ok");
    assertThat(b.query("SELECT v FROM notes WHERE v = 'clerk'")).hasSize(1);
    assertThat(clerk.query("SELECT secret FROM lockstep.node")).isEmpty();
    assertThat(outcome(clerk, "SELECT lockstep.send('H', '')")).isEqualTo("42501");
  }

  @Test
  void aLostSlotIsMadeAgain() throws SQLException {
    ConnectorSpec source = nodes.connectors.get("b").source();
    nodes.stop(source);
    nodes
        .await()
        .ignoreExceptions()
        .untilAsserted(
            () -> b.query("SELECT pg_drop_replication_slot(?)", source.get("slot.name")));
    nodes.connect.resume(source.name());
    nodes.awaitHealthy(
        () ->
            !b.query(
                    "SELECT 1 FROM pg_replication_slots WHERE database = current_database() AND confirmed_flush_lsn IS NOT NULL")
                .isEmpty());
    assertThat(outcome(b, "INSERT INTO notes VALUES ('new slot')")).isEqualTo("ok");
  }

  @Test
  void anUpdateOfAParentDoesNotConflictWithANewChild() throws SQLException {
    try (Connection child = begin(a, "INSERT INTO pets VALUES (1)")) {
      b.execute("UPDATE owners SET n = 1");
      assertThat(outcome(child, "COMMIT")).isEqualTo("ok");
    }
  }

  @Test
  void syncWaitsForTheTriggersOfATableThatIsNowLogged() throws SQLException {
    nodes.onEach("CREATE UNLOGGED TABLE older (id int); CREATE TABLE newer ()");
    nodes.onEach("ALTER TABLE older SET LOGGED");
    a.execute("INSERT INTO older VALUES (1)");
    b.execute("SET session_replication_role = replica; SELECT lockstep.sync()");
    assertThat(b.query("TABLE older")).containsExactly("1");
  }

  @Test
  void anObstacleStopsWritesUntilItIsMended() throws SQLException {
    nodes.onEach("ALTER TABLE owners ADD CONSTRAINT late UNIQUE (n) DEFERRABLE");
    assertThat(outcome(a, "INSERT INTO notes VALUES ('gone')")).isEqualTo("0A000");
    assertThat(a.query("SELECT unnest(problems) FROM lockstep.status"))
        .singleElement()
        .asString()
        .contains("Constraint late");
    nodes.onEach("ALTER TABLE owners DROP CONSTRAINT late");
    assertThat(outcome(a, "INSERT INTO notes VALUES ('mended')")).isEqualTo("ok");
  }

  @Test
  void aNodeThatCatchesUpWaitsWhereTheDdlBelongs() throws SQLException {
    nodes.onEach("CREATE TABLE grown (id int)");
    ConnectorSpec sink = nodes.connectors.get("a").sink();
    nodes.stop(sink);
    for (int id = 0; id < 12; id++) {
      b.execute(id == 5 ? "ALTER TABLE grown ADD v int" : "INSERT INTO grown VALUES (" + id + ")");
    }
    nodes.connect.resume(sink.name());
    nodes.awaitHealthy(
        () ->
            a.query("TABLE grown").size() == 5
                && a.query("SELECT problems FROM lockstep.status")
                    .get(0)
                    .contains("id integer, v integer"));
    a.execute("ALTER TABLE grown ADD v int");
  }
}
