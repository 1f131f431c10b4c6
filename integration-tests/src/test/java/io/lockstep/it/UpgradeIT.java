package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectWorker;
import io.lockstep.embedded.Installation;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.state.Progress;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.Nodes;
import io.lockstep.rig.Release;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * The last release stores its state, and this build carries on from that with no load or reload.
 */
@Order(Cluster.HEAVY)
class UpgradeIT {
  private static final int TERMINATED = 143;

  private static final String SCHEMA =
      """
      CREATE TYPE mood AS ENUM ('low', 'high');
      CREATE TABLE t (id int PRIMARY KEY, v text, m mood); CREATE TABLE log (line text); ALTER TABLE log REPLICA IDENTITY FULL;
      CREATE TABLE p (id int PRIMARY KEY) PARTITION BY HASH (id); CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 1, REMAINDER 0)""";

  private static final String NODE_SCHEMA =
      """
      CREATE TABLE t (id int PRIMARY KEY, v text, n bigint NOT NULL); ALTER TABLE t REPLICA IDENTITY FULL;
      INSERT INTO t SELECT id, 'seed', 0 FROM generate_series(1, 3) id""";

  private static void write(TestStream link, int id) throws SQLException {
    link.source.execute(
        "INSERT INTO t VALUES (%1$d, 'new', 'low'); INSERT INTO log VALUES ('once'); INSERT INTO p VALUES (%1$d)"
            .formatted(id));
  }

  /**
   * What a load or a reload would change: the stream's generation, when each table was loaded, and
   * the first rows' versions.
   */
  private static List<String> loads(TestStream link) throws SQLException {
    return link.target.query(
        """
        SELECT stream::text FROM lockstep.progress UNION ALL SELECT concat(source_table, ' ', loaded_lsn) FROM lockstep.tables
        UNION ALL SELECT xmin::text FROM t WHERE id = 1 UNION ALL SELECT xmin::text FROM p WHERE id = 1 ORDER BY 1""");
  }

  /**
   * Starts a worker. Each of this group takes over the configs and the offsets of the one before.
   */
  private static ConnectWorker worker(Path folder, Path plugins, List<TestStream> links) {
    ConnectWorker worker =
        ConnectWorker.start(
            folder,
            Cluster.shared().kafka(),
            new ConnectWorker.Options(
                "upgrade", plugins, Cluster.Tuning.TESTS.connectJvm(), Map.of(), Map.of()),
            "");
    links.forEach(link -> link.connect = worker.client());
    return worker;
  }

  /**
   * Waits until the source has stored an offset after all that is committed, and so Kafka has all
   * of that.
   */
  private static void awaitOffsets(TestStream link) throws SQLException {
    String end = Lsn.format(Progress.sourceEnd(link.source));
    link.awaitHealthy(
        () ->
            link.source
                .query(
                    "SELECT confirmed_flush_lsn >= ?::pg_lsn FROM pg_replication_slots WHERE slot_name = ?",
                    end,
                    link.capture.config().get("slot.name"))
                .contains("t"));
  }

  @Test
  void aWorkerCarriesOnFromOffsetsABacklogTheSchemaAndNodesVersions(@TempDir Path folder)
      throws Exception {
    Path logs = Installation.resolve("integration-tests/target").resolve("workers/upgrade");
    Path oldPlugins = Release.installPlugins(folder.resolve("old"));
    try (Cleanup open = new Cleanup();
        Topics topics = new Topics(Cluster.shared())) {
      TestStream link = Cluster.shared().link().onBoth(SCHEMA).streaming();
      Nodes nodes =
          new Nodes(Cluster.shared(), 2, NODE_SCHEMA).withSinks("additive.columns", "public.t.n");
      List<TestStream> links = Stream.concat(Stream.of(link), nodes.links.stream()).toList();
      ConnectionInfo a = nodes.nodes.get(0);
      ConnectionInfo b = nodes.nodes.get(1);
      ConnectWorker old = open.add(worker(logs.resolve("old"), oldPlugins, links));
      write(link, 1);
      link.deploy();
      nodes.start();
      write(link, 2);
      link.assertEqualOnceCaughtUp();
      nodes.assertConverges();
      assertThat(link.target.query("SELECT max(version) FROM lockstep.version"))
          .containsExactly("3");
      List<String> loads = loads(link);
      String triggers = "SELECT concat(oid, ' ', xmin) FROM pg_proc WHERE proname LIKE 'versions%'";
      List<String> installed = a.query(triggers);

      links.forEach(each -> each.stop(each.apply));
      write(link, 3);
      link.source.execute(
          "INSERT INTO t SELECT id, repeat('x', 50) FROM generate_series(100, 9999) id; UPDATE t SET id = 5 WHERE id = 2");
      // Only the versions that the old triggers store can say which of these writes are later.
      a.execute("UPDATE t SET v = 'earlier', n = n + 1 WHERE id = 1");
      b.execute(
          "UPDATE t SET v = 'later', n = n + 10 WHERE id = 1; UPDATE t SET v = 'earlier' WHERE id = 2");
      a.execute("DELETE FROM t WHERE id = 2");
      for (TestStream each : links) {
        awaitOffsets(each);
      }
      assertThat(topics.count(link.name + SpeculativeMessage.TOPIC_SUFFIX)).isGreaterThan(2);
      old.close();
      write(link, 4);

      open.add(
          worker(logs.resolve("new"), Installation.installPlugins(folder.resolve("new")), links));
      links.forEach(open::add);
      links.forEach(each -> each.connect.resume(each.apply.name()));
      link.assertEqualOnceCaughtUp();
      nodes.assertConverges();
      // The source has compared every table with its stored fingerprint once it has followed a new
      // column.
      link.source.execute("ALTER TABLE log ADD later int");
      link.awaitWell();
      link.assertEqualOnceCaughtUp();

      assertThat(link.problems()).isEmpty();
      assertThat(loads(link)).isEqualTo(loads);
      assertThat(link.target.query("SELECT max(version) FROM lockstep.version"))
          .containsExactly("5");
      assertThat(a.query("SELECT t::text FROM t ORDER BY id"))
          .containsExactly("(1,later,11)", "(3,seed,0)");
      assertThat(a.query(triggers)).hasSize(1).isEqualTo(installed);
    }
  }

  @Test
  void runCarriesOnInItsFolder(@TempDir Path folder) throws Exception {
    TestStream link = Cluster.shared().link().onBoth(SCHEMA);
    String[] run = {
      "run",
      "--source",
      Command.url(link.source),
      "--target",
      Command.url(link.target),
      "--data",
      folder.toString()
    };
    write(link, 1);
    try (Command old = new Command(Command.built(Release.home(), run), Map.of(), "")) {
      link.await().until(() -> link.differences().isEmpty());
      write(link, 2);
      link.await().until(() -> link.differences().isEmpty());
      old.handle().destroy();
      old.finish(TERMINATED);
    }
    List<String> loads = loads(link);
    write(link, 3);
    try (Command current = new Command(Map.of(), "", run)) {
      link.source.execute("ALTER TABLE log ADD later int");
      link.await().until(() -> link.differences().isEmpty() && link.problems().isEmpty());
      assertThat(loads(link)).isEqualTo(loads);
      current.handle().destroy();
      current.finish(TERMINATED);
    }
  }
}
