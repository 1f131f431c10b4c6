package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.Script;
import io.lockstep.rig.TestStream;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;

/**
 * What {@code lockstep verify} says of definitions, and that the SQL which it prints is safe to
 * run.
 */
@Execution(ExecutionMode.CONCURRENT)
class VerifyDefinitionsIT {
  private static String verify(TestStream link, int exitCode, String... arguments)
      throws Exception {
    Map<String, String> environment =
        Map.of(
            "LOCKSTEP_SOURCE",
            Command.url(link.source),
            "LOCKSTEP_TARGET",
            Command.url(link.target));
    try (Command command =
        new Command(
            environment,
            "",
            Stream.concat(Stream.of("verify", "--no-hold"), Stream.of(arguments))
                .toArray(String[]::new))) {
      return command.finish(exitCode);
    }
  }

  private static String sql(String output) {
    return output.substring(output.indexOf("\n\n"), output.lastIndexOf("\n\n"));
  }

  @Test
  void thePrintedSqlMendsTheTargetAndLeavesItsOwnDataAlone() throws Exception {
    TestStream link =
        Cluster.shared()
            .link()
            .onBoth(
                "CREATE TABLE t (id int PRIMARY KEY, v text); INSERT INTO t VALUES (1, 'a'); CREATE TABLE log (line text)");
    link.source.execute(
        """
          ALTER TABLE t ALTER v SET NOT NULL, ALTER v SET DEFAULT 'it''s'; CREATE INDEX by_v ON t (v); CREATE VIEW w AS SELECT v FROM t;
          ALTER TABLE log REPLICA IDENTITY FULL; CREATE SCHEMA lockstep; CREATE TABLE lockstep.own ()""");
    link.target.execute(
        """
          CREATE UNIQUE INDEX stale ON t (v); CREATE TYPE stars AS ENUM ('one'); ALTER TABLE t ADD rating stars DEFAULT 'one'; CREATE INDEX by_rating ON t (rating);
          CREATE TABLE notes (id serial PRIMARY KEY, t int REFERENCES t); INSERT INTO notes (t) VALUES (1)""");

    assertThat(verify(link, 0, "--rows-only"))
        .contains("The target equals the source")
        .doesNotContain("by_v");
    String output = verify(link, 1);
    assertThat(output)
        .contains(
            "missing   index public.by_v",
            "extra     index public.stale",
            "missing   NOT NULL of public.t.v",
            "missing   view public.w",
            "Only the target has table public.notes",
            "Only the target has column public.t.rating",
            "The rows are equal, but the definitions differ")
        .doesNotContain("lockstep.own", "REPLICA IDENTITY", "by_rating", "stars");

    Script.run(link.target, sql(output));
    assertThat(verify(link, 0, "--json")).contains("\"differences\":[]");
    assertThat(link.target.query("SELECT concat(rating, ' ', notes.id) FROM t, notes"))
        .containsExactly("one 1");
  }

  @Test
  void onlyWhatTheFiltersTakeIsCompared() throws Exception {
    TestStream link =
        Cluster.shared()
            .link()
            .onBoth(
                "CREATE TABLE t (id int PRIMARY KEY, card text); CREATE TABLE other (id int PRIMARY KEY)");
    link.source.execute(
        """
          CREATE TABLE secret (id int PRIMARY KEY); CREATE VIEW of_secret AS SELECT * FROM secret; CREATE INDEX of_other ON other (id);
          ALTER TABLE t ADD pin text DEFAULT '1234', ADD FOREIGN KEY (id) REFERENCES secret, ADD UNIQUE (card);
          CREATE FUNCTION f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN new; END'; CREATE TRIGGER g BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION f()""");
    String[] filters = {
      "--source-set",
      "table.exclude.list=public.secret",
      "--source-set",
      "column.exclude.list=public.t.pin",
      "--source-set",
      "column.mask.with.3.chars=public.t.card"
    };

    assertThat(verify(link, 1, filters))
        .contains("index public.of_other", "trigger g on public.t", "function public.f()")
        .doesNotContain("secret", "pin", "1234", "card");
    String ofOneTable =
        verify(link, 1, Stream.concat(Stream.of(filters), Stream.of("t")).toArray(String[]::new));
    assertThat(ofOneTable).contains("trigger g on public.t").doesNotContain("other");
    Script.run(link.target, sql(ofOneTable));
    verify(link, 0, Stream.concat(Stream.of(filters), Stream.of("t")).toArray(String[]::new));
    assertThat(verify(link, 0, "other", "--sink-set", "schema.map=old=new"))
        .contains("Definitions are not compared");
  }

  @Test
  void rolesThatTheTargetLacksAreNamedAndTheSinkKeepsItsTables() throws Exception {
    TestStream link =
        Cluster.shared()
            .link()
            .onBoth("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY)");
    String app = link.name + "_app";
    String sink = link.name + "_sink";
    link.source.execute(
        "CREATE ROLE %1$s; ALTER TABLE t OWNER TO %1$s; GRANT SELECT ON u TO %1$s; ALTER TABLE u OWNER TO pg_monitor"
            .formatted(app));
    link.target.execute(
        "CREATE ROLE %1$s; ALTER TABLE t OWNER TO %1$s; ALTER TABLE u OWNER TO %1$s; GRANT CREATE ON SCHEMA public TO %1$s"
            .formatted(sink));

    assertThat(verify(link, 0, "--sink-set", "connection.username=" + sink))
        .contains("The target lacks role " + app);
    assertThat(sql(verify(link, 1)).strip()).isEqualTo("ALTER TABLE public.u OWNER TO pg_monitor;");
  }
}
