package io.lockstep.bench;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Progress;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.SchemaComparison;
import io.lockstep.rig.Script;
import io.lockstep.rig.TestStream;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "schema",
    mixinStandardHelpOptions = true,
    showDefaultValues = true,
    description =
        "Times schema.evolution=full: the first schema beside pg_dump, DDL with and without the triggers, and rows beside basic.")
final class SchemaBenchmark implements Callable<Integer> {
  private static final int REPEATS = 21;

  private static final List<String> COMMANDS =
      List.of(
          "CREATE TABLE fresh (id serial PRIMARY KEY, a text)",
          "ALTER TABLE fresh ADD b int DEFAULT 1",
          "ALTER TABLE fresh RENAME b TO c",
          "CREATE INDEX ON fresh (a)",
          "GRANT SELECT ON fresh TO PUBLIC",
          "DROP TABLE fresh");

  private static final String TEMPORARY = "CREATE TEMP TABLE brief (n int); DROP TABLE brief";

  @CommandLine.Option(
      names = "--bin",
      required = true,
      paramLabel = "FOLDER",
      description =
          "The bin folder of a PostgreSQL that has pg_dump and psql. The servers run from it too.")
  Path bin;

  @CommandLine.Option(names = "--tables", description = "The size of the schema.")
  int tables = 5_000;

  @CommandLine.Option(
      names = "--runs",
      description = "How many times to drain each backlog of rows.")
  int runs = 3;

  private final Results results = new Results();

  @Override
  public Integer call() throws Exception {
    System.setProperty("lockstep.postgres", bin.toString());
    try (Cluster cluster = Cluster.own("benchmark", Benchmark.tuning(List.of()))) {
      for (int run = 0; run <= runs; run++) {
        for (String workload : List.of("insert", "transfer")) {
          for (String mode : run % 2 == 0 ? List.of("basic", "full") : List.of("full", "basic")) {
            drain(
                cluster,
                Workload.named(workload, run == 0 ? 0.3 : 1),
                mode,
                run == 0 ? new Results() : results);
          }
        }
      }
      schema(cluster);
    }
    results.keys().stream()
        .filter(key -> !key.measure().matches(".* (CPU|heap).*"))
        .forEach(
            key ->
                System.out.printf(
                    Locale.ROOT,
                    "%-52s %-14s %8.2f %s%n",
                    key.workload(),
                    key.entrant(),
                    results.median(key.workload(), key.entrant(), key.measure()),
                    key.measure()));
    return 0;
  }

  private static void drain(Cluster cluster, Workload workload, String mode, Results into)
      throws Exception {
    try (TestStream link = mode.equals("full") ? cluster.link().full() : cluster.link()) {
      link.source.execute(workload.schema() + "; " + workload.seed());
      link.start().catchUp();
      link.stop(link.capture);
      Script.run(
          link.source,
          "SET synchronous_commit = off; DO $$ BEGIN "
              + workload.backlog()
              + "; END $$; VACUUM ANALYZE");
      long end = Progress.sourceEnd(link.source);
      try (Connection target = link.target.connect()) {
        new Stopwatch(cluster, into, workload.name(), mode)
            .time(
                "s",
                () -> link.connect.resume(link.capture.name()),
                () -> Progress.read(target, link.name).orElseThrow().hasReached(end));
      }
      assertThat(link.differences()).isEmpty();
    }
  }

  private void schema(Cluster cluster) throws Exception {
    try (TestStream link = cluster.link().full()) {
      link.timeout = Duration.ofMinutes(10);
      Script.run(
          link.source,
          "SELECT format('CREATE TABLE t%1$s (id serial PRIMARY KEY, a text NOT NULL, b int DEFAULT 0, c timestamptz); CREATE INDEX ON t%1$s (a)', n) FROM generate_series(1, "
              + tables
              + ") n \\gexec\nVACUUM ANALYZE");
      commands(link.source, "no triggers");
      ConnectionInfo copy = cluster.newTarget();
      new Stopwatch(cluster, results, "first schema", "pg_dump | psql")
          .time("s", () -> dump(link.source, copy), () -> true);
      BenchmarkRunner.drop(copy);
      try (Connection target = link.target.connect()) {
        new Stopwatch(cluster, results, "first schema", "Lockstep")
            .time(
                "s",
                link::deploy,
                () ->
                    Sql.anyTrue(target, "SELECT to_regclass('lockstep.progress') IS NOT NULL")
                        && Sql.anyTrue(target, "SELECT NOT loading FROM lockstep.progress"));
      }
      link.stop(link.capture);
      commands(link.source, "triggers");
      link.connect.resume(link.capture.name());
      link.catchUp();
      assertThat(SchemaComparison.differences(link.source, link.target)).isEmpty();
    }
  }

  private void dump(ConnectionInfo from, ConnectionInfo to) throws Exception {
    for (Process process :
        ProcessBuilder.startPipeline(
            List.of(
                new ProcessBuilder(
                        bin.resolve("pg_dump").toString(), "--schema-only", Command.url(from))
                    .redirectError(ProcessBuilder.Redirect.INHERIT),
                new ProcessBuilder(
                        bin.resolve("psql").toString(),
                        "-qX",
                        "-v",
                        "ON_ERROR_STOP=1",
                        Command.url(to))
                    .redirectOutput(ProcessBuilder.Redirect.DISCARD)
                    .redirectError(ProcessBuilder.Redirect.INHERIT)))) {
      assertThat(process.waitFor()).isZero();
    }
  }

  private void commands(ConnectionInfo source, String entrant) throws SQLException {
    try (Connection connection = source.connect()) {
      for (int repeat = 0; repeat < REPEATS; repeat++) {
        for (String command : COMMANDS) {
          time(
              connection,
              command,
              repeat == 0 && command.equals(COMMANDS.get(0))
                  ? "the first command of a session"
                  : command,
              entrant);
        }
      }
      for (int repeat = 0; repeat < REPEATS; repeat++) {
        time(connection, TEMPORARY, TEMPORARY, entrant);
      }
    }
  }

  private void time(Connection connection, String command, String label, String entrant)
      throws SQLException {
    long started = System.nanoTime();
    Sql.execute(connection, command);
    results.add(label, entrant, "ms", (System.nanoTime() - started) / 1e6);
  }
}
