package io.lockstep.bench;

import io.lockstep.embedded.Installation;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Topics;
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
    subcommands = {StreamingBenchmark.class, MeshBenchmark.class, SchemaBenchmark.class},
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
          "one-big",
          "keyless",
          "keyless-x10",
          "slow-target",
          "hand-over",
          "wide",
          "wide-toast",
          "load",
          "latency",
          "insert-x10");

  @CommandLine.Option(names = "--runs", description = "How many times to run each.")
  int runs = 3;

  @CommandLine.Option(
      names = "--once",
      paramLabel = "REGEX",
      description = "Saves time: what matches part of 'workload, entrant' is run only once.")
  Pattern once = Pattern.compile("^$");

  @CommandLine.Option(names = "--scale", description = "What to multiply every workload's size by.")
  double scale = 1;

  @CommandLine.Option(
      names = "--only",
      paramLabel = "REGEX",
      description = "Leave out the entrants whose names do not match, such as 'native|Lockstep'.")
  Pattern only = Pattern.compile(".*");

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
      description = "Replace the figures and the charts in docs/.")
  boolean write;

  public static void main(String[] arguments) {
    System.exit(new CommandLine(new Benchmark()).execute(arguments));
  }

  @Override
  public Integer call() throws Exception {
    Results results = new Results();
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
        entrants(workload, topics).stream()
            .filter(replicator -> only.matcher(replicator.label()).matches())
            .filter(
                replicator -> !again || !once.matcher(workload + ", " + replicator.label()).find())
            .toList();
    if (replicators.isEmpty()) {
      return;
    }
    switch (workload) {
      case "load" -> runner.load(replicators);
      case "latency" -> runner.latency(replicators);
      default -> runner.drain(workload, replicators);
    }
  }

  private List<Replicator> entrants(String workload, Topics topics) {
    Replicator split = LockstepReplicator.recommended(topics, true);
    Replicator whole = LockstepReplicator.recommended(topics, false);
    List<Replicator> all =
        List.of(
            new NativeReplicator(),
            split,
            whole,
            new JdbcSinkReplicator(topics, true),
            new JdbcSinkReplicator(topics, false));
    return switch (workload) {
      case "insert", "update", "transfer", "transfer-hot" -> all;
      case "single-row" ->
          Stream.concat(
                  all.stream(),
                  Stream.of(
                      new LockstepReplicator(
                          Report.FAR, topics, true, Duration.ofMillis(roundTrip), link -> {})))
              .toList();
      case "load" -> List.of(new NativeReplicator(), whole, new JdbcSinkReplicator(topics, false));
      // A subscription gives its commits the source's timestamps, so those cannot time it.
      case "latency" -> List.of(whole, new JdbcSinkReplicator(topics, false));
      case "slow-target" -> workers.stream().map(count -> withWorkers(topics, count)).toList();
      case "hand-over" -> List.of(withWorkers(topics, 1), withWorkers(topics, 4));
      case "wide", "wide-toast" ->
          List.of(
              sending(topics, "all", "none"),
              sending(topics, "all", "lz4"),
              sending(topics, "changed", "none"),
              sending(topics, "changed", "lz4"));
      case "stock-insert", "stock-update" -> List.of(new DebeziumReplicator(topics));
      case "keyless-x10" -> List.of(split);
      case "insert-x10" -> List.of(whole);
      default -> List.of(new NativeReplicator(), split);
    };
  }

  private static Replicator withWorkers(Topics topics, int count) {
    return new LockstepReplicator(
        Report.workers(count),
        topics,
        true,
        Duration.ZERO,
        link -> link.withSink("apply.workers", Integer.toString(count)));
  }

  private static Replicator sending(Topics topics, String columns, String compression) {
    return new LockstepReplicator(
        Report.sending(columns, compression),
        topics,
        true,
        Duration.ZERO,
        link ->
            link.withSource("update.columns", columns)
                .withSource("producer.override.compression.type", compression));
  }
}
