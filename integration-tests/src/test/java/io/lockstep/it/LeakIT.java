package io.lockstep.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.Installation;
import io.lockstep.postgres.catalog.MessageSenders;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.Nodes;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.junit.jupiter.api.Test;

/**
 * What is meant to stay on the source stays there, and an ordinary role has no say in the stream.
 */
class LeakIT {
  private static final String TABLE = "CREATE TABLE t (id int PRIMARY KEY, secret text)";

  /** Every key, value and header in a link's topics. */
  private static String everythingInKafka(TestStream link) throws Exception {
    StringBuilder all = new StringBuilder();
    try (Topics topics = new Topics(Cluster.shared())) {
      for (String topic : topics.names(link.name + ".")) {
        for (ConsumerRecord<byte[], byte[]> record : topics.read(topic)) {
          Stream.concat(
                  Stream.of(record.key(), record.value()),
                  Arrays.stream(record.headers().toArray()).map(header -> header.value()))
              .filter(Objects::nonNull)
              .forEach(bytes -> all.append(new String(bytes, UTF_8)));
        }
      }
    }
    return all.toString();
  }

  private static ConnectionInfo ordinaryRole(TestStream link) throws SQLException {
    link.source.execute("CREATE ROLE " + link.name + "_app LOGIN PASSWORD 'app'");
    return link.source.as(link.name + "_app", "app");
  }

  @Test
  void rulesForAParentCoverItsPartitionsAndChildrenAndAMaskCoversTheKey() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.source.execute(
          """
          CREATE TABLE p (mail text, k int, card text, note text, shout text GENERATED ALWAYS AS (card || '!') STORED, PRIMARY KEY (mail, k)) PARTITION BY LIST (k);
          CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF p DEFAULT; ALTER TABLE p1 REPLICA IDENTITY FULL;
          CREATE TABLE base (id int PRIMARY KEY, note text); CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (base);
          INSERT INTO p VALUES ('SECRET a', 1, 'SECRET', 'SECRET'), ('SECRET b', 2, 'SECRET', 'SECRET'), ('SECRET old', 7777777, '', '');
          INSERT INTO heir VALUES (1, 'SECRET')""");
      link.withSource("column.mask.hash.SHA-256.with.salt.pepper", "public.p.mail")
          .withSource("column.mask.with.3.chars", "public.p.card")
          .withSource("column.exclude.list", "public.p.note,public.base.note")
          .withSource("snapshot.select.statement.overrides", "public.p")
          .withSource(
              "snapshot.select.statement.overrides.public.p", "SELECT * FROM public.p WHERE k < 9")
          .withSink("column.exclude.list", "public.p.shout")
          .start();
      link.source.execute(
          "UPDATE p SET mail = mail || '2' WHERE k < 9; DELETE FROM p WHERE k = 2; INSERT INTO p VALUES ('SECRET c', 3, 'SECRET', 'SECRET'); UPDATE heir SET note = 'SECRET'");
      link.catchUp();
      assertThat(link.target.query("SELECT k || card FROM p ORDER BY k"))
          .containsExactly("1***", "3***");

      link.source.execute("ALTER TABLE p DETACH PARTITION p1; UPDATE p1 SET note = 'SECRET'");
      link.awaitProblem("public.p1", "no longer cover [mail, card, note]");
      link.source.execute(
          "ALTER TABLE p RENAME TO q; CREATE TABLE q5 PARTITION OF q FOR VALUES IN (5); INSERT INTO q VALUES ('SECRET', 5, 'SECRET', 'SECRET')");
      link.awaitProblem("public.q5 is held back");
      link.catchUp();
      assertThat(everythingInKafka(link)).contains("***").doesNotContain("SECRET", "\"k\":7777777");
    }
  }

  @Test
  void aPartitionThatLeavesThePublicationComesBackWithItsColumnsStillHidden() throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .withSource("publication.name", "given")
            .withSource("column.exclude.list", "public.p.secret")) {
      link.source.execute(
          "CREATE TABLE p (id int PRIMARY KEY, secret text) PARTITION BY LIST (id); CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1); CREATE TABLE p2 PARTITION OF p DEFAULT;"
              + " INSERT INTO p VALUES (1, 'SECRET'); CREATE PUBLICATION given FOR TABLE p");
      link.start().source.execute("ALTER TABLE p DETACH PARTITION p1");
      link.awaitHealthy(() -> link.target.query("SELECT id FROM p").isEmpty());
      link.catchUp();
      link.restart(link.capture);
      link.source.execute("ALTER PUBLICATION given ADD TABLE p1");
      link.awaitProblem("public.p1 is held back");
      assertThat(everythingInKafka(link)).doesNotContain("SECRET");
    }
  }

  @Test
  void aMaskThatCannotBeHonouredIsRefused() throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(TABLE)) {
      assertThat(
              link.connect
                  .validate(link.capture.with("column.mask.with.3.chars", "public.t.id"))
                  .toString())
          .contains("only text can be masked");
    }
  }

  @Test
  void aSecondSinkLeavesTheSourceAloneAndAChangeIsShownFirst() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.source.execute(TABLE + "; INSERT INTO t VALUES (1, 'SECRET')");
      link.command(0, "deploy", "--source-set", "column.exclude.list = public.t.secret");
      link.catchUp();
      Callable<List<ConnectorSpec>> source =
          () ->
              link.connect.deployed().stream()
                  .filter(each -> each.name().equals(link.capture.name()))
                  .toList();
      List<ConnectorSpec> before = source.call();

      ConnectionInfo second = Cluster.shared().newTarget();
      link.command(
          0, "deploy", "--yes", "--sink", link.name + "-second", "--target", Command.url(second));
      assertThat(link.command(1, "deploy"))
          .contains("- column.exclude.list=public.t.secret", "Nothing was changed")
          .doesNotContain(link.source.password());
      assertThat(
              link.command(
                  2,
                  "deploy",
                  "--yes",
                  "--stream",
                  link.name + "x",
                  "--sink",
                  link.name + "-second"))
          .contains("is not part of this stream");
      assertThat(source.call()).isEqualTo(before);

      link.source.execute("INSERT INTO t VALUES (2, 'SECRET')");
      link.await().ignoreExceptions().until(() -> second.query("SELECT id FROM t").size() == 2);
      assertThat(everythingInKafka(link)).doesNotContain("SECRET");

      link.command(0, "deploy", "--yes");
      link.awaitEqual();
    }
  }

  @Test
  void aMisspeltSettingIsRefusedWithTheNearestName() throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(TABLE)) {
      assertThat(
              link.connect.validate(
                  link.capture
                      .with("column.exlude.list", "x")
                      .with("database.sslmod", "require")
                      .with("column.mask.with.x.chars", "x")))
          .hasSize(3)
          .hasEntrySatisfying(
              "column.exlude.list",
              problem -> assertThat(problem).contains("nearest is column.exclude.list"))
          .hasEntrySatisfying(
              "database.sslmod",
              problem -> assertThat(problem).contains("nearest is database.sslmode"));
      assertThat(link.connect.validate(link.apply.with("table.includ.list", "x")).toString())
          .contains("nearest is table.include.list");
      assertThat(
              link.connect
                  .validate(
                      link.apply.with(
                          "connection.url", link.target.jdbcUrl() + "?channel_binding=require"))
                  .toString())
          .contains("nearest is channelBinding");
      assertThat(
              link.connect.validate(
                  link.capture
                      .with("errors.log.enable", "true")
                      .with("database.tcpKeepAlive", "true")
                      .with("topic.format", "keyed")
                      .with("topic.delimiter", ".")))
          .isEmpty();
      assertThat(
              link.command(2, "deploy", "--print", "json", "--source-set", "table.includ.list=x"))
          .contains("nearest is table.include.list");
    }
  }

  @Test
  void theCommandRefusesWherePsqlWould() throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(TABLE);
        Command command =
            new Command(
                Map.of("PGSSLMODE", "verify-full"),
                "",
                "status",
                "--target",
                Command.url(link.target))) {
      assertThat(command.finish(2)).contains("SSL");
      assertThat(
              Command.run(
                  2, "status", "--target", Command.url(link.target) + "?channel_binding=require"))
          .containsIgnoringCase("channel binding");
    }
  }

  @Test
  void anOrdinaryRoleNeitherReloadsNorStopsTheStream() throws Exception {
    try (TestStream link =
        Cluster.shared().link().onBoth(TABLE + "; CREATE TABLE u (id int PRIMARY KEY)")) {
      link.source.execute("INSERT INTO t VALUES (1); INSERT INTO u VALUES (1)");
      ConnectionInfo app = ordinaryRole(link);
      link.start();
      List<String> loaded = link.target.query("SELECT xmin FROM t");
      try (Connection session = app.connect()) {
        Sql.texts(
            session,
            "SELECT pg_logical_emit_message(true, 'lockstep.reload', 'public.t') FROM "
                + MessageSenders.VOUCH);
        app.execute(
            "SELECT pg_logical_emit_message(false, 'lockstep.reload', 'public.t'), pg_logical_emit_message(true, 'lockstep.reload', '\\x00'::bytea)");
        link.source.execute(
            "SELECT pg_logical_emit_message(true, 'lockstep.reload', '\\x00ff'::bytea), pg_logical_emit_message(true, 'lockstep.reload', '\"')");
        link.askForReload("a.b.c.\"");
        link.target.execute("DELETE FROM u");
        assertThat(Command.run(2, "reload", "u", "--source", Command.url(app)))
            .contains("REPLICATION");
        assertThat(Command.run(0, "reload", "u", "--source", Command.url(link.source)))
            .contains("Asked for a reload");
        link.awaitWell();
      }
      assertThat(link.target.query("SELECT xmin FROM t")).isEqualTo(loaded);
    }
  }

  @Test
  void aMessageThatIsLargerThanTheWorkersHeapIsPassedOver() throws Exception {
    try (EmbeddedPostgres server = Cluster.shared().ownServer("", Map.of());
        TestStream link = Cluster.shared().link(server).onBoth(TABLE).start()) {
      ordinaryRole(link)
          .execute(
              "SELECT pg_logical_emit_message(true, 'app', repeat(repeat('x', 1000), 400000))");
      link.source.execute("INSERT INTO t VALUES (1)");
      link.assertEqualOnceCaughtUp();
    }
  }

  @Test
  void aPrefixThatIsNotValidTextCostsNoReload() throws Exception {
    Cluster cluster = Cluster.shared();
    try (TestStream link =
        cluster
            .link(
                cluster.newDatabase(cluster.newDatabase(), "TEMPLATE template0 ENCODING SQL_ASCII"))
            .onBoth(TABLE)) {
      link.source.execute("INSERT INTO t VALUES (1)");
      link.start();
      List<String> loaded = link.target.query("SELECT xmin FROM t");
      ordinaryRole(link).execute("SELECT pg_logical_emit_message(true, E'\\xff', 'x')");
      link.source.execute("INSERT INTO t VALUES (2)");
      link.awaitWell();
      assertThat(link.target.query("SELECT xmin FROM t WHERE id = 1")).isEqualTo(loaded);

      link.catchUp();
      link.target.execute("DELETE FROM t");
      link.askForReload("t");
      link.awaitWell();
    }
  }

  @Test
  void aPlainRequestIsBelievedOnceOnlyTrustedRolesCanSendOne() throws Exception {
    try (TestStream link = Cluster.shared().link().onBoth(TABLE)) {
      ordinaryRole(link);
      link.source.execute("INSERT INTO t VALUES (1)");
      link.start().target.execute("DELETE FROM t");
      String revoke =
          Pattern.compile("(?s)```sql\\n(DO [^`]*REVOKE[^`]*)```")
              .matcher(Disk.read(Installation.resolve("docs/replicated.md")))
              .results()
              .findFirst()
              .orElseThrow()
              .group(1);
      link.source.execute(revoke);
      link.source.execute("SELECT pg_logical_emit_message(true, 'lockstep.reload', 'public.t')");
      link.awaitEqual();
    }
  }

  @Test
  void anOrdinaryRoleCannotHideAWriteFromOtherNodes() throws Exception {
    String schema =
        TABLE
            + "; CREATE TABLE log (n int); ALTER TABLE t REPLICA IDENTITY FULL; ALTER TABLE log REPLICA IDENTITY FULL; GRANT ALL ON t, log TO PUBLIC";
    try (Nodes nodes =
        new Nodes(Cluster.shared(), 2, schema)
            .withSinks("conflict.policy", "source-wins")
            .start()) {
      ordinaryRole(nodes.links.get(0))
          .execute(
              "SELECT pg_logical_emit_message(true, 'lockstep.version', '1' || repeat('~1', 50000)), pg_logical_emit_message(true, 'lockstep.applied', '');"
                  + " INSERT INTO t VALUES (1); SELECT pg_logical_emit_message(true, 'lockstep.applied', ''); INSERT INTO log VALUES (1)");
      nodes.assertConverges();
      nodes.assertConverges();
      assertThat(nodes.nodes.get(0).query("SELECT n FROM log"))
          .as("a keyless row does not come back")
          .hasSize(1);
    }
  }
}
