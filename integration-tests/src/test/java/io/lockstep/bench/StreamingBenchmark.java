package io.lockstep.bench;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.Installation;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.OpenTransaction;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.FutureTask;
import picocli.CommandLine;

@CommandLine.Command(
    name = "streaming",
    mixinStandardHelpOptions = true,
    showDefaultValues = true,
    description =
        "Times one large transaction, with streaming off and parallel, beside a native subscription.")
final class StreamingBenchmark implements Callable<Integer> {
  private static final String US = "Lockstep";
  private static final List<String> MODES = List.of("off", "parallel");
  private static final String INSERT =
      "INSERT INTO foo SELECT id, id / 7.0 FROM generate_series(%s, %s) id";
  private static final String CHECKSUM =
      "SELECT concat(count(*), ' ', sum(hashfloat8extended(value, id))) FROM foo";
  private static final String EMPTY = "template1";
  private static final String FILLED = "filled";

  @CommandLine.Parameters(paramLabel = "WORKLOAD", description = "The workloads to run.")
  List<String> workloads =
      List.of(
          "lag",
          "insert",
          "update",
          "delete",
          "rollback-5",
          "rollback-10",
          "rollback-20",
          "rollback-50");

  @CommandLine.Option(names = "--rows", description = "The size of insert, update and delete.")
  int rows = 5_000_000;

  @CommandLine.Option(names = "--rollback-rows", description = "The size of each rollback-N.")
  int rollbackRows = 1_000_000;

  @CommandLine.Option(
      names = "--memory",
      split = ",",
      description = "The values of logical_decoding_work_mem.")
  List<String> memories = List.of("64kB", "64MB");

  @CommandLine.Option(names = "--write", description = "Replace docs/figures-streaming.md.")
  boolean write;

  /**
   * One replica to time.
   *
   * @param template the database that both sides start as a copy of
   * @param memory the source's logical_decoding_work_mem, or null to leave it unset
   */
  private record Setup(String template, String memory, String tool, String mode) {}

  private interface Bout {
    void run(TestStream link) throws Exception;
  }

  private final Results results = new Results();
  private final StringBuilder lags = new StringBuilder();
  private final StringBuilder times = new StringBuilder();
  private Cluster cluster;
  private Topics topics;

  @Override
  public Integer call() throws Exception {
    try (Cluster servers = Cluster.own("benchmark", Benchmark.tuning(List.of()));
        Topics kafka = new Topics(servers)) {
      cluster = servers;
      topics = kafka;
      makeTemplates();
      for (String mode : MODES) {
        time("warm-up", new Setup(EMPTY, null, US, mode), INSERT.formatted(1, 500_000));
      }
      for (String workload : workloads) {
        switch (workload) {
          case "lag" -> {
            for (String mode : MODES) {
              bout(new Setup(EMPTY, null, US, mode), link -> lag(link, mode));
            }
          }
          case "insert" -> race(workload, EMPTY, rows, INSERT.formatted(1, rows));
          case "update" -> race(workload, FILLED, rows, "UPDATE foo SET value = -id");
          case "delete" -> race(workload, FILLED, rows, "DELETE FROM foo");
          default ->
              race(
                  workload,
                  EMPTY,
                  rollbackRows,
                  slices(rollbackRows, Integer.parseInt(workload.replace("rollback-", "")), 0));
        }
      }
      String page =
          """
          # Figures for streaming

          `./benchmark streaming --write` makes this page; [Streaming](streaming.md#method) has the method.

          One run, %s.

          ## Lag

          | `streaming` | Seconds from the commit to the target | Small transactions while it runs | Their longest lag | Small ones in the 20 s after its commit | Their longest lag |
          |---|--:|--:|--:|--:|--:|
          %s
          ## From the statement to the target

          CPU is in seconds, for the source, Kafka, Connect and the target.

          | Workload | Rows | Memory | Tool | Seconds, off | Seconds, parallel | Gain | CPU, off | CPU, parallel |
          |---|--:|---|---|--:|--:|--:|--:|--:|
          %s"""
              .formatted(Report.machine(cluster), lags, times);
      System.out.println(page);
      if (write) {
        Disk.write(Installation.resolve("docs").resolve("figures-streaming.md"), page);
      }
    }
    return 0;
  }

  private void makeTemplates() throws SQLException {
    for (EmbeddedPostgres server : List.of(cluster.sourceServer(), cluster.targetServer())) {
      server.admin().named(EMPTY).execute(Workload.FOO + "; " + Replicator.FINISH_LINE);
      if (workloads.contains("update") || workloads.contains("delete")) {
        server.admin().execute("CREATE DATABASE " + FILLED);
        server.admin().named(FILLED).execute(INSERT.formatted(1, rows));
        server.admin().named(FILLED).execute("VACUUM ANALYZE");
      }
    }
  }

  /**
   * Inserts in a hundred savepoints, of which so many are rolled back, over at least so many
   * seconds.
   */
  private static String slices(int rows, int percent, int seconds) {
    return """
        DO $$ BEGIN FOR s IN 0..99 LOOP
          BEGIN %s; PERFORM 1 / ((s + 2) %% %d); EXCEPTION WHEN division_by_zero THEN END;
          PERFORM pg_sleep_until(now() + s * interval '%d ms');
        END LOOP; END $$"""
        .formatted(
            INSERT.formatted("s * " + rows / 100 + " + 1", "(s + 1) * " + rows / 100),
            100 / percent,
            seconds * 10);
  }

  private void race(String workload, String template, int size, String sql) throws Exception {
    for (String memory : memories) {
      String key = workload + " " + memory;
      for (String tool : List.of(US, NativeReplicator.LABEL)) {
        for (String mode : MODES) {
          time(key, new Setup(template, memory, tool, mode), sql);
        }
        double off = results.median(key, tool + " off", "whole");
        double parallel = results.median(key, tool + " parallel", "whole");
        times.append(
            String.format(
                Locale.ROOT,
                "| %s | %,d | %s | %s | %.1f | %.1f | %.0f%% | %s | %s |%n",
                workload,
                size,
                memory,
                tool,
                off,
                parallel,
                100 - 100 * parallel / off,
                cpu(key, tool + " off"),
                cpu(key, tool + " parallel")));
      }
    }
  }

  private String cpu(String workload, String entrant) {
    return Report.PROCESSES.stream()
        .map(process -> Report.number(results.median(workload, entrant, "whole CPU " + process), 0))
        .collect(joining(" + "));
  }

  private void time(String workload, Setup setup, String sql) throws Exception {
    bout(
        setup,
        link -> {
          try (Connection target = link.target.connect()) {
            new Stopwatch(cluster, results, workload, setup.tool() + " " + setup.mode())
                .time(
                    "whole",
                    () -> link.source.execute(sql + "; INSERT INTO finish_line VALUES (1)"),
                    () -> Replicator.hasFinished(target));
          }
        });
  }

  /** Starts a replica, runs the bout on it, and checks that it ends with the source's rows. */
  private void bout(Setup setup, Bout bout) throws Exception {
    String copy = "TEMPLATE " + setup.template() + " STRATEGY file_copy";
    TestStream link =
        cluster.link(
            cluster.newDatabase(cluster.sourceServer().admin(), copy),
            cluster.newDatabase(cluster.targetServer().admin(), copy));
    link.timeout = Duration.ofMinutes(20);
    if (setup.memory() != null) {
      link.source.execute(
          "ALTER DATABASE %s SET logical_decoding_work_mem = '%s'"
              .formatted(link.source.name(), setup.memory()));
    }
    boolean ours = setup.tool().equals(US);
    if (ours) {
      link.withSource("snapshot.mode", "no_data").withSource("streaming", setup.mode()).start();
    } else {
      NativeReplicator.subscribe(link, "copy_data = false, streaming = " + setup.mode());
    }
    try (Connection source = link.source.connect();
        Connection target = link.target.connect()) {
      roundTrip(link, source, target, 0);
    }
    bout.run(link);
    if (ours) {
      link.close();
    } else {
      new NativeReplicator().retire(link);
    }
    assertThat(link.target.query(CHECKSUM)).isEqualTo(link.source.query(CHECKSUM));
    topics.delete(link.name + ".");
    BenchmarkRunner.drop(link.source);
    BenchmarkRunner.drop(link.target);
  }

  private void lag(TestStream link, String mode) throws Exception {
    try (OpenTransaction large = new OpenTransaction(link, "INSERT INTO finish_line VALUES (1)");
        Connection source = link.source.connect();
        Connection target = link.target.connect()) {
      FutureTask<Void> writer =
          new FutureTask<>(
              () -> {
                large.run(slices(2_000_000, 10, 60));
                return null;
              });
      new Thread(writer).start();
      DoubleSummaryStatistics during = new DoubleSummaryStatistics();
      int id = 0;
      for (; !writer.isDone(); Thread.sleep(50)) {
        during.accept(roundTrip(link, source, target, --id));
      }
      writer.get();
      large.run("COMMIT");
      long committed = System.nanoTime();
      FutureTask<Double> own =
          new FutureTask<>(
              () -> {
                try (Connection watcher = link.target.connect()) {
                  link.await()
                      .pollInterval(Duration.ofMillis(5))
                      .until(() -> Replicator.hasFinished(watcher));
                  return (System.nanoTime() - committed) / 1e9;
                }
              });
      new Thread(own).start();
      DoubleSummaryStatistics after = new DoubleSummaryStatistics();
      for (; System.nanoTime() - committed < 20e9; Thread.sleep(50)) {
        after.accept(roundTrip(link, source, target, --id));
      }
      String line =
          String.format(
              Locale.ROOT,
              "| %s | %.2f | %d | %.2f | %d | %.2f |%n",
              mode,
              own.get(),
              during.getCount(),
              during.getMax(),
              after.getCount(),
              after.getMax());
      lags.append(line);
      System.err.print(line);
    }
  }

  /** Commits one row, and returns the seconds until the target has it. */
  private static double roundTrip(TestStream link, Connection source, Connection target, int id)
      throws SQLException {
    Sql.texts(source, "INSERT INTO foo VALUES (?, 0) RETURNING id", id);
    return secondsUntil(
        link, () -> !Sql.texts(target, "SELECT 1 FROM foo WHERE id = ?", id).isEmpty());
  }

  private static double secondsUntil(TestStream link, Callable<Boolean> done) {
    long started = System.nanoTime();
    link.await().pollInterval(Duration.ofMillis(5)).until(done);
    return (System.nanoTime() - started) / 1e9;
  }
}
