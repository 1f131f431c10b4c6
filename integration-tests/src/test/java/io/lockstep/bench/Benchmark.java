package io.lockstep.bench;

import io.lockstep.embedded.Installation;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import io.lockstep.rig.Topics;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import picocli.CommandLine;

@CommandLine.Command(
    name = "benchmark",
    mixinStandardHelpOptions = true,
    showDefaultValues = true,
    subcommands = {
      StreamingBenchmark.class,
      MeshBenchmark.class,
      SchemaBenchmark.class,
      DebeziumBenchmark.class
    },
    description = "Times Lockstep beside a native subscription and Debezium's JDBC sink.")
final class Benchmark implements Callable<Integer> {
  @CommandLine.Parameters(paramLabel = "WORKLOAD", description = "The workloads to run.")
  List<String> workloads =
      List.of(
          "insert",
          "update",
          "single-row",
          "transfer",
          "transfer-hot",
          "shop",
          "one-big",
          "keyless",
          "keyless-x10",
          "slow-target",
          "hand-over",
          "wide",
          "wide-toast",
          "load",
          "latency",
          "reload",
          "insert-x1",
          "insert-x10",
          "tables-200",
          "tables-2000");

  @CommandLine.Option(names = "--runs", description = "How many times to run each.")
  int runs = 3;

  @CommandLine.Option(
      names = "--once",
      paramLabel = "REGEX",
      description =
          "Saves time: what matches part of 'workload, entrant' is run only once. Where capture and apply are timed apart, that ends with ', phases'.")
  Pattern once = Pattern.compile("^$");

  @CommandLine.Option(names = "--scale", description = "What to multiply every workload's size by.")
  double scale = 1;

  @CommandLine.Option(
      names = "--only",
      paramLabel = "REGEX",
      description = "Leave out the entrants whose names do not match, such as 'native|Lockstep'.")
  Pattern only = Pattern.compile(".*");

  @CommandLine.Option(
      names = "--no-phases",
      description = "Do not time capture and apply on their own where the whole way is timed.")
  boolean wholeOnly;

  @CommandLine.Option(
      names = "--bin",
      paramLabel = "FOLDER",
      description =
          "The PostgreSQL to run, with its pg_dump. Maven's has none, and is compiled for size.")
  Path bin;

  @CommandLine.Option(
      names = "--round-trip",
      paramLabel = "MS",
      description = "The distance of the far target in single-row.")
  int roundTrip = 10;

  @CommandLine.Option(
      names = "--workers",
      split = ",",
      description = "The values of apply.workers in slow-target.")
  List<Integer> workers = List.of(1, 2, 4, 8, 16);

  @CommandLine.Option(
      names = "--jvm",
      paramLabel = "OPTION",
      description = "One more option for the worker's JVM, such as -XX:StartFlightRecording.")
  List<String> jvm = new ArrayList<>();

  @CommandLine.Option(
      names = "--write",
      description = "Replace these workloads' figures and charts in docs/.")
  boolean write;

  public static void main(String[] arguments) {
    System.exit(new CommandLine(new Benchmark()).execute(arguments));
  }

  @Override
  public Integer call() throws Exception {
    Results results = new Results();
    if (bin != null) {
      System.setProperty("lockstep.postgres", bin.toString());
    }
    try (Cluster cluster = Cluster.own("benchmark", tuning(jvm));
        Topics topics = new Topics(cluster)) {
      System.err.println("Warming up");
      for (String workload : warmUps()) {
        run(
            new BenchmarkRunner(cluster, topics, new Results(), Math.min(scale, 0.2)),
            workload,
            topics,
            false);
      }
      for (int run = 1; run <= runs; run++) {
        System.err.println("Run " + run + " of " + runs);
        for (String workload : workloads) {
          run(new BenchmarkRunner(cluster, topics, results, scale), workload, topics, run > 1);
        }
      }
      Report report = new Report(results, scale, Report.machine(cluster));
      System.out.println(report.markdown());
      if (write) {
        report.write(Installation.resolve("docs"));
      }
    }
    return 0;
  }

  /** The compiler has seen every path that will be timed by the end of these. */
  private List<String> warmUps() {
    return workloads.stream()
        .flatMap(
            workload ->
                workload.startsWith("stock-")
                    ? Stream.of("stock-insert", "stock-update")
                    : Stream.of("insert", "update", "single-row"))
        .distinct()
        .toList();
  }

  /** Heaps are touched in advance, which keeps the first use of memory out of the timings. */
  static Cluster.Tuning tuning(List<String> jvm) {
    List<String> connect =
        new ArrayList<>(
            List.of(
                "-Xms3g",
                "-Xmx3g",
                "-Xmn2g",
                "-XX:+AlwaysPreTouch",
                "-XX:+UseParallelGC",
                "-Xlog:gc:" + Stopwatch.GC_LOG));
    connect.addAll(jvm);
    return new Cluster.Tuning(
        Map.of(
            "shared_buffers",
            "512MB",
            "max_wal_size",
            "16GB",
            "min_wal_size",
            "4GB",
            "checkpoint_timeout",
            "1h",
            "wal_retrieve_retry_interval",
            "20ms"),
        List.of("-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch", "-XX:+UseParallelGC"),
        connect,
        Map.of("plugin.path", Installation.resolve("integration-tests/target/peers").toString()));
  }

  private void run(BenchmarkRunner runner, String workload, Topics topics, boolean again)
      throws Exception {
    List<Replicator> replicators =
        entrants(workload, topics, runner.folder()).stream()
            .filter(replicator -> only.matcher(replicator.label()).matches())
            .filter(
                replicator ->
                    !again
                        || !once.matcher(
                                workload
                                    + ", "
                                    + replicator.label()
                                    + (replicator.split() ? ", phases" : ""))
                            .find())
            .toList();
    if (replicators.isEmpty()) {
      return;
    }
    switch (workload) {
      case "load" -> runner.load(replicators);
      case "latency" -> runner.latency(replicators);
      case "reload" -> runner.reload(replicators);
      case "tables-200", "tables-2000" -> runner.tables(workload, replicators);
      default -> runner.drain(workload, replicators);
    }
  }

  private List<Replicator> entrants(String workload, Topics topics, Path folder) {
    List<Replicator> all = new ArrayList<>();
    // A subscription gives its commits the source's timestamps, so those cannot time its latency.
    if (Workload.HEADLINE.contains(workload)
        || List.of("one-big", "keyless", "load").contains(workload)) {
      all.add(new NativeReplicator());
    }
    if (workload.startsWith("stock-")) {
      return List.of(new DebeziumReplicator(topics));
    }
    for (String format : LockstepReplicator.FORMATS) {
      all.addAll(
          ours(
              workload,
              LockstepReplicator.recommended(topics, format, true),
              LockstepReplicator.recommended(topics, format, false)));
    }
    // The JDBC sink keeps no order between tables, so the shop's foreign keys stop it.
    boolean jdbc = Workload.HEADLINE.contains(workload) && !workload.equals("shop");
    if (jdbc && !wholeOnly) {
      all.add(new JdbcSinkReplicator(topics, true));
    }
    if (jdbc || List.of("load", "latency").contains(workload)) {
      all.add(new JdbcSinkReplicator(topics, false));
    }
    if (workload.equals("load") && bin != null) {
      all.add(new DumpReplicator(bin, folder.resolve("dump")));
    }
    if (workload.equals("load")) {
      all.add(
          LockstepReplicator.recommended(topics, "packed", false)
              .with(Report.EMPTY, TestStream::full));
    }
    return all;
  }

  private List<? extends Replicator> ours(
      String workload, LockstepReplicator split, LockstepReplicator whole) {
    List<LockstepReplicator> both = wholeOnly ? List.of(whole) : List.of(split, whole);
    return switch (workload) {
      case "insert", "update", "transfer", "transfer-hot", "shop" -> both;
      case "single-row" ->
          wholeOnly ? both : List.of(split, whole, split.far(Duration.ofMillis(roundTrip)));
      case "reload" ->
          List.of(
              whole,
              whole.with(Report.UNSTAGED, link -> link.withSource("reload.stage.min.bytes", "0")));
      case "load", "latency", "insert-x1", "insert-x10", "tables-200", "tables-2000" ->
          List.of(whole);
      case "slow-target" -> workers.stream().map(count -> withWorkers(split, count)).toList();
      case "hand-over" -> List.of(withWorkers(split, 1), withWorkers(split, 4));
      case "wide", "wide-toast" ->
          Stream.of("all", "changed")
              .map(
                  columns ->
                      split.with(columns, link -> link.withSource("update.columns", columns)))
              .toList();
      default -> List.of(split);
    };
  }

  private static LockstepReplicator withWorkers(LockstepReplicator entrant, int count) {
    return entrant.with(
        Report.workers(count), link -> link.withSink("apply.workers", Integer.toString(count)));
  }
}
