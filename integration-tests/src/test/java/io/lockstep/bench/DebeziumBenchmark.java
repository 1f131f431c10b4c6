package io.lockstep.bench;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.SideBySide;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.sql.Connection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "debezium",
    mixinStandardHelpOptions = true,
    showDefaultValues = true,
    description =
        "Times capture under topic.format=debezium beside stock Debezium, with the same settings and converter.")
final class DebeziumBenchmark implements Callable<Integer> {
  private static final List<String> ENTRANTS = List.of("Debezium", "Lockstep");

  @CommandLine.ParentCommand Benchmark parent;

  @CommandLine.Parameters(paramLabel = "WORKLOAD", description = "The workloads to run.")
  List<String> workloads = List.of("insert", "transfer");

  @Override
  public Integer call() throws Exception {
    if (parent.bin != null) {
      System.setProperty("lockstep.postgres", parent.bin.toString());
    }
    Results results = new Results();
    try (Cluster cluster = Cluster.own("benchmark", Benchmark.tuning(parent.jvm));
        Topics topics = new Topics(cluster)) {
      for (int run = 0; run <= parent.runs; run++) {
        for (String name : workloads) {
          for (boolean schemas : List.of(true, false)) {
            capture(
                cluster,
                topics,
                Workload.named(name, run == 0 ? parent.scale / 5 : parent.scale),
                schemas,
                new Stopwatch(
                    cluster, run == 0 ? new Results() : results, label(name, schemas), ""));
          }
        }
      }
      System.out.printf(
          "Medians of %s, %s.%n%n| Workload | Debezium | Lockstep | Times as fast |%n|---|--:|--:|--:|%n",
          parent.runs, Report.machine(cluster));
    }
    results.keys().stream()
        .map(Results.Key::workload)
        .distinct()
        .forEach(
            label -> {
              double[] seconds =
                  ENTRANTS.stream()
                      .mapToDouble(entrant -> results.median(label, entrant, "capture"))
                      .toArray();
              System.out.printf(
                  Locale.ROOT,
                  "| %s | %.1f s | %.1f s | %.2f |%n",
                  label,
                  seconds[0],
                  seconds[1],
                  seconds[0] / seconds[1]);
            });
    return 0;
  }

  private static String label(String workload, boolean schemas) {
    return workload + (schemas ? ", JSON with schemas" : ", JSON without");
  }

  /** Both read the very same WAL, one after the other. */
  private static void capture(
      Cluster cluster, Topics topics, Workload workload, boolean schemas, Stopwatch stopwatch)
      throws Exception {
    ConnectionInfo source = cluster.newDatabase();
    source.execute(workload.schema() + "; " + workload.seed() + "; " + Replicator.FINISH_LINE);
    List<TestStream> links = List.of(cluster.link(source), cluster.link(source));
    links
        .get(0)
        .withSource("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
    links.get(1).withSource("topic.format", "debezium");
    for (TestStream link : links) {
      Map.of(
              "plugin.name",
              "pgoutput",
              "snapshot.mode",
              "no_data",
              "max.batch.size",
              "8192",
              "max.queue.size",
              "32768",
              "poll.interval.ms",
              "5",
              "extended.headers.enabled",
              "false")
          .forEach(link::withSource);
      for (String part : List.of("key.converter", "value.converter")) {
        link.withSource(part, SideBySide.JSON)
            .withSource(part + ".schemas.enable", Boolean.toString(schemas));
      }
      link.connect.deploy(link.capture);
      link.await()
          .until(
              () -> {
                source.execute("INSERT INTO finish_line VALUES (0); DELETE FROM finish_line");
                return link.connect
                    .offset(link.capture.name(), Map.of("server", link.name))
                    .isPresent();
              });
      link.stop(link.capture);
    }
    try (Connection connection = source.connect()) {
      Sql.execute(connection, "SET synchronous_commit = off");
      Sql.execute(connection, "DO $$ BEGIN " + workload.backlog() + "; END $$");
      Sql.execute(connection, "VACUUM ANALYZE");
    }
    for (int i = 0; i < links.size(); i++) {
      TestStream link = links.get(i);
      stopwatch
          .forEntrant(ENTRANTS.get(i))
          .time(
              "capture",
              () -> link.connect.resume(link.capture.name()),
              () -> topics.count(link.name + ".public." + workload.table()) >= workload.changes());
      link.close();
      topics.delete(link.name + ".");
    }
    BenchmarkRunner.drop(source);
  }
}
