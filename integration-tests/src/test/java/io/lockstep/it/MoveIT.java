package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.awaitility.Awaitility.await;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.Comparison;
import io.lockstep.rig.Runbook;
import io.lockstep.rig.TestStream;
import java.nio.file.Path;
import java.sql.SQLException;
import java.time.Duration;
import java.util.Map;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Cutovers, and the way back. */
@Order(Cluster.HEAVY)
@Tag("slow")
class MoveIT {
  private static final String PAGE = "moving.md";
  private static final String PASSWORD = "pässwörd";

  private static final String REMAINDER =
      """
      CREATE UNLOGGED TABLE cache (id serial PRIMARY KEY, v text); INSERT INTO cache (v) VALUES ('a'), (E'tab\\t');
      CREATE TABLE files (id serial PRIMARY KEY, body oid);
      INSERT INTO files (body) SELECT lo_from_bytea(0, convert_to(repeat(md5(i::text), i * 3000), 'UTF8')) FROM generate_series(0, 49) i;
      CREATE SCHEMA ids; CREATE SEQUENCE ids.free; SELECT nextval('ids.free');
      CREATE MATERIALIZED VIEW zone AS SELECT current_setting('TimeZone') WITH NO DATA; REFRESH MATERIALIZED VIEW zone;
      DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET TimeZone = ''Europe/Berlin''', current_database()); END $$;
      CREATE MATERIALIZED VIEW counted AS SELECT count(*) FROM files; CREATE MATERIALIZED VIEW above AS TABLE counted;
      DO $$ BEGIN EXECUTE format('ALTER DATABASE %I SET search_path = "$user", public, "Odd, name"', current_database()); END $$""";

  private static final String MORE_REMAINDER =
      """
      INSERT INTO cache (v) VALUES ('b'); SELECT lo_unlink(body) FROM files WHERE id = (SELECT min(id) FROM files);
      DELETE FROM files WHERE id = (SELECT min(id) FROM files); SELECT lo_put(body, 3, 'changed') FROM files WHERE id = 20;
      INSERT INTO files (body) VALUES (lo_from_bytea(0, 'new')), (lo_from_bytea(0, ''))""";

  private static final String READ_REMAINDER =
      """
      SELECT concat(oid, lomowner::regrole, md5(lo_get(oid))) FROM pg_largeobject_metadata UNION ALL SELECT cache::text FROM cache
      UNION ALL SELECT current_setting('search_path') UNION ALL SELECT concat(sequencename, last_value) FROM pg_sequences WHERE schemaname <> 'lockstep' ORDER BY 1""";

  private static final String OURS =
      """
      SELECT nspname FROM pg_namespace WHERE nspname = 'lockstep' UNION ALL SELECT pubname FROM pg_publication UNION ALL SELECT evtname FROM pg_event_trigger
      UNION ALL SELECT slot_name FROM pg_replication_slots WHERE database = current_database() UNION ALL SELECT relname FROM pg_class WHERE relreplident = 'f'""";

  private static ConnectionInfo database(EmbeddedPostgres server) throws SQLException {
    server.admin().execute("CREATE ROLE app LOGIN PASSWORD 'app'");
    server.admin().execute("CREATE DATABASE app OWNER app");
    server.admin().execute(Runbook.block(PAGE, "CREATE ROLE").replace("change me", PASSWORD));
    return server.admin().named("app").as("app", "app");
  }

  private static String keywords(ConnectionInfo database) {
    return "host=" + database.host() + " port=" + database.port() + " dbname=app user=mover";
  }

  /**
   * Lets pgbench run until a cutover ends its sessions, and returns how many commits it was told
   * of.
   */
  private static long cutOverUnderPgbench(Runbook runbook, ConnectionInfo primary, String command)
      throws Exception {
    try (Command pgbench =
        runbook.start("exec pgbench -n -c 2 -R 200 -T 600 " + Command.url(primary))) {
      String output = runbook.run(command, 0);
      assertThat(output)
          .contains(
              "The target equals the source",
              "Its writes have stood still for",
              "RESET default_transaction_read_only");
      output.lines().filter(line -> line.contains("stood still")).forEach(System.out::println);
      assertThatThrownBy(() -> primary.execute("DELETE FROM cache"))
          .hasMessageContaining("read-only");
      return Long.parseLong(
          pgbench.finish(2).replaceFirst("(?s).*actually processed: (\\d+).*", "$1"));
    }
  }

  private static void assertEqual(ConnectionInfo from, ConnectionInfo to) throws SQLException {
    assertThat(Comparison.of(from, to)).isNotEmpty().allMatch(Comparison.Result::equal);
    assertThat(to.query(READ_REMAINDER)).isEqualTo(from.query(READ_REMAINDER));
    assertThat(to.query("TABLE zone")).containsExactly("Europe/Berlin");
    assertThat(to.query("TABLE above")).isEqualTo(from.query("SELECT count(*) FROM files"));
  }

  @Test
  void theRunbookMovesABusyDatabaseAndBackWithNoSuperuser(@TempDir Path folder) throws Exception {
    try (EmbeddedPostgres oldServer = Cluster.shared().ownServer("18", Map.of());
        EmbeddedPostgres newServer = Cluster.shared().ownServer("18", Map.of())) {
      ConnectionInfo old = database(oldServer);
      ConnectionInfo fresh = database(newServer);
      // A file keeps the password's bytes from this JVM's own locale.
      Disk.write(folder.resolve("password"), PASSWORD);
      Runbook runbook =
          new Runbook(
              PAGE,
              folder,
              Map.of("LOCKSTEP_SOURCE", keywords(old), "LOCKSTEP_TARGET", keywords(fresh)));
      runbook.shell("pgbench -q -i " + Command.url(old), 0);
      old.execute(REMAINDER);

      assertThat(runbook.run("lockstep check", 0))
          .contains(
              "50 large objects", "unlogged tables [public.cache]", "search_path", "public.above")
          .doesNotContain("would refuse");
      try (Command run = runbook.start("exec " + Runbook.block(PAGE, "lockstep run"))) {
        await().atMost(Duration.ofMinutes(3)).until(() -> run.output().contains("Streaming"));
        runbook.run("lockstep status", 0);
        old.execute(MORE_REMAINDER);
        long acknowledged = cutOverUnderPgbench(runbook, old, "--reverse");
        assertEqual(old, fresh);
        assertThat(
                fresh.query(
                    "SELECT last_analyze IS NOT NULL FROM pg_stat_user_tables WHERE relname = 'pgbench_accounts'"))
            .containsExactly("t");

        fresh.execute(MORE_REMAINDER);
        assertThat(runbook.run("lockstep status", 0)).contains("_back streaming");
        acknowledged += cutOverUnderPgbench(runbook, fresh, "--read-only\n");
        assertEqual(fresh, old);
        // A commit whose session was ended may not have been acknowledged.
        assertThat(Long.parseLong(old.query("SELECT count(*) FROM pgbench_history").get(0)))
            .isBetween(acknowledged, acknowledged + 4);
        old.execute(MORE_REMAINDER);
        assertThat(run.finish(0))
            .contains("now copies changes to", "was cut over")
            .doesNotContain("rows/s");
      }
      runbook.run("lockstep remove", 0);

      assertThat(old.query(OURS)).isEmpty();
      assertThat(fresh.query(OURS)).isEmpty();
      assertThat(folder.resolve("lockstep-data")).doesNotExist();
    }
  }

  @Test
  void onConnectTheWholeSchemaFollowsInEachDirection() throws Exception {
    try (TestStream link = Cluster.shared().linkFromOwnServer()) {
      link.source.execute(REMAINDER + "; CREATE TABLE log (line text)");
      link.command(0, "deploy", "--yes");
      link.awaitSameSchema();
      link.target.execute("CREATE INDEX stray ON files (body)");
      assertThat(link.command(1, "cutover", "--reverse"))
          .contains("DROP INDEX public.stray;", "Not cut over");
      link.target.execute("DROP INDEX stray");

      // This fails the way back, after the fence.
      String blocker =
          "CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no publications'; END $$; CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('CREATE PUBLICATION') EXECUTE FUNCTION refuse()";
      link.target.execute(blocker);
      assertThat(link.command(2, "cutover", "--reverse", "--read-only", "--rows-only"))
          .contains("no publications");
      String readOnly = "BEGIN READ WRITE; ALTER DATABASE " + link.source.name() + " %s; COMMIT";
      link.source.execute(readOnly.formatted("SET default_transaction_read_only = on"));
      link.command(2, "cutover", "--reverse", "--read-only", "--rows-only");
      assertThat(link.source.query("SHOW default_transaction_read_only")).containsExactly("on");
      link.source.execute(readOnly.formatted("RESET default_transaction_read_only"));
      link.target.execute("DROP FUNCTION refuse CASCADE");
      link.source.execute("INSERT INTO log VALUES ('after a cutover that failed')");
      link.assertEqualOnceCaughtUp();

      link.command(0, "cutover", "--reverse", "--read-only");
      assertThat(link.command(2, "deploy", "--yes")).contains("A cutover has replaced");
      link.target.execute(
          MORE_REMAINDER
              + "; ALTER TABLE files ADD size int DEFAULT 1; CREATE INDEX ON files (size); TRUNCATE log");
      link.command(0, "cutover", "--reverse");
      assertEqual(link.target, link.source);
      link.source.execute(
          "ALTER TABLE files RENAME size TO bytes; INSERT INTO log VALUES ('there and back')");
      link.await().until(() -> link.differences().isEmpty());
      assertThat(link.command(0, "verify")).contains("The target equals the source");

      link.command(0, "remove", "--yes");
      assertThat(link.source.query(OURS)).isEmpty();
      assertThat(link.target.query(OURS)).isEmpty();
      assertThat(link.connect.connectors()).noneMatch(name -> name.matches(link.name + "[-_].*"));
    }
  }

  @Test
  void aStreamThatCannotBeTakenDownAfterTheSwitchIsNamed() throws Exception {
    try (TestStream link =
        Cluster.shared()
            .linkFromOwnServer()
            .onBoth("CREATE TABLE t (id int PRIMARY KEY)")
            .start()) {
      link.source.execute(
          "CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'it stays'; END $$; CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('DROP PUBLICATION') EXECUTE FUNCTION refuse()");
      assertThat(link.command(2, "cutover", "--reverse", "--rows-only"))
          .contains(
              "Point the application at",
              "The cutover is done",
              "it stays",
              "Remove these by hand: publication lockstep_" + link.name);
      link.command(0, "remove", "--yes");
    }
  }
}
