package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import java.sql.SQLException;
import java.util.List;
import org.junit.jupiter.api.Test;

class RoutingIT {
  @Test
  void tablesAndColumnsAreRenamedOrLeftOutWithoutHoles() throws Exception {
    try (TestStream link = Cluster.shared().link()) {
      link.source.execute(
          """
          CREATE TABLE a (id int PRIMARY KEY, secret text); CREATE TABLE b (id int PRIMARY KEY); CREATE TABLE noise (id int PRIMARY KEY);
          CREATE TABLE bag (v int, secret text); ALTER TABLE bag REPLICA IDENTITY FULL; INSERT INTO bag VALUES (1, 'x'), (1, 'y'), (1, 'z')
          """);
      link.withSink("schema.map", "public = shop")
          .withSink("table.map", "public.b=\"Other\".\"B b\"")
          .withSink("table.exclude.list", "Public\\.noise")
          .withSink("column.exclude.list", ".*\\.secret")
          .start();
      link.source.execute(
          "INSERT INTO a VALUES (1, 'x'); INSERT INTO noise VALUES (1); INSERT INTO b VALUES (2); UPDATE bag SET v = 2 WHERE secret < 'z'; TRUNCATE noise");
      link.catchUp();
      assertThat(
              link.target.query(
                  "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname !~ '^(pg_|information|lockstep)'"))
          .containsExactlyInAnyOrder("shop.a", "shop.bag", "Other.B b");
      assertThat(
              link.target.query(
                  "SELECT a::text FROM shop.a UNION ALL SELECT b::text FROM \"Other\".\"B b\" b UNION ALL (SELECT bag::text FROM shop.bag ORDER BY 1)"))
          .containsExactly("(1)", "(2)", "(1)", "(2)", "(2)");
    }
  }

  @Test
  void twoStreamsFeedOneDatabase() throws Exception {
    try (TestStream first = Cluster.shared().link();
        TestStream second = Cluster.shared().link()) {
      for (TestStream link : List.of(first, second)) {
        link.source.execute(
            "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, '"
                + link.name
                + "')");
        link.withSink("connection.url", first.target.jdbcUrl())
            .withSink("schema.map", "public=" + link.name)
            .deploy();
      }
      for (TestStream link : List.of(first, second)) {
        link.source.execute("INSERT INTO t VALUES (2, 'streamed')");
        link.await()
            .ignoreExceptionsInstanceOf(SQLException.class)
            .until(
                () ->
                    first
                        .target
                        .query("SELECT v FROM " + link.name + ".t ORDER BY id")
                        .equals(List.of(link.name, "streamed")));
      }
      assertThat(first.target.query("SELECT name FROM lockstep.progress"))
          .containsExactlyInAnyOrder(first.name, second.name);
    }
  }

  @Test
  void twoTablesThatGoToOneAreRefusedHoweverFarApartTheyAreInTheLoad() throws Exception {
    try (TestStream link = Cluster.shared().link().withSink("schema.map", "a=x, z=x")) {
      link.source.execute(
          "CREATE SCHEMA a; CREATE SCHEMA z; CREATE TABLE a.t (id int PRIMARY KEY); INSERT INTO a.t VALUES (1);"
              + " DO $$ BEGIN FOR n IN 1..110 LOOP EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY)', n); END LOOP; END $$; CREATE TABLE z.t (id int PRIMARY KEY)");
      link.deploy();
      assertThat(link.sinkFailure()).contains("also goes to x.t");
    }
  }

  @Test
  void aChildThatLeavesItsParentAndTheFiltersTakesItsRowsOutOfThatParent() throws Exception {
    try (TestStream link =
        Cluster.shared()
            .link()
            .onBoth(
                "CREATE TABLE m (id int PRIMARY KEY); CREATE TABLE m1 (PRIMARY KEY (id)) INHERITS (m)")
            .withSource("schema.include.list", "public")) {
      link.source.execute(
          "CREATE SCHEMA archive; INSERT INTO m VALUES (1); INSERT INTO m1 VALUES (2)");
      link.start().source.execute("ALTER TABLE m1 NO INHERIT m; ALTER TABLE m1 SET SCHEMA archive");
      link.awaitHealthy(() -> link.target.query("SELECT id FROM m").equals(List.of("1")));
    }
  }
}
