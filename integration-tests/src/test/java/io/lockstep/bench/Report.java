package io.lockstep.bench;

import static java.util.stream.Collectors.joining;

import io.lockstep.embedded.Disk;
import io.lockstep.rig.Cluster;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;

/**
 * A run's figures as Markdown: the ratios that have targets, and then everything that was measured.
 */
final class Report {
  static final String FAR = "Lockstep, far target";

  private static final String US = LockstepReplicator.LABEL;
  private static final String NATIVE = NativeReplicator.LABEL;
  private static final String JDBC = JdbcSinkReplicator.LABEL;
  private static final List<String> PHASES = List.of("capture", "apply", "whole");
  static final List<String> PROCESSES = List.of("source", "Kafka", "Connect", "target");

  private final Results results;
  private final StringBuilder out = new StringBuilder();

  Report(Results results, double scale, String machine) {
    this.results = results;
    out.append("Medians at scale " + scale + ", " + machine + ".\n");
    ratios();
    timings();
    others();
  }

  static String workers(int count) {
    return "Lockstep, " + count + (count == 1 ? " worker" : " workers");
  }

  static String sending(String columns, String compression) {
    return "Lockstep, " + columns + ", " + (compression.equals("none") ? "plain" : "LZ4");
  }

  static String machine(Cluster cluster) throws SQLException {
    return String.format(
        Locale.ROOT,
        "on %d cores (%s) with Java %s and PostgreSQL %s",
        Runtime.getRuntime().availableProcessors(),
        processor(),
        Runtime.version().feature(),
        cluster
            .sourceServer()
            .admin()
            .query(
                "SELECT concat(current_setting('server_version'), ' (', substring(setting FROM '.* (-O\\w)'), ')') FROM pg_config WHERE name = 'CFLAGS'")
            .get(0));
  }

  private static String processor() {
    return Disk.read(Path.of("/proc/cpuinfo"))
        .lines()
        .filter(line -> line.startsWith("model name"))
        .map(line -> line.replaceFirst(".*?: ", ""))
        .findFirst()
        .orElse("unknown");
  }

  private double at(String workload, String entrant, String measure) {
    return results.median(workload, entrant, measure);
  }

  private void ratios() {
    out.append(
        "\n## Ratios\n\nEach is how many times as fast, or as small, Lockstep is.\n\n| Measure | Workload | Ratio | Target | Met |\n|---|---|--:|--:|---|\n");
    Workload.FIRST_FIVE.forEach(
        name ->
            ratio(
                "Apply, against native",
                name,
                at(name, NATIVE, "whole") / at(name, US, "apply"),
                1.5));
    Workload.FIRST_FIVE.forEach(
        name ->
            ratio(
                "Apply, against the JDBC sink",
                name,
                at(name, JDBC, "apply") / at(name, US, "apply"),
                5));
    Workload.FIRST_FIVE.forEach(
        name ->
            ratio(
                "Whole, against Debezium + JDBC sink",
                name,
                at(name, JDBC, "whole") / at(name, US, "whole"),
                3));
    Stream.concat(Workload.FIRST_FIVE.stream(), Stream.of("load"))
        .forEach(
            name ->
                ratio(
                    "Whole, against native",
                    name,
                    at(name, NATIVE, "whole") / at(name, US, "whole"),
                    Double.NaN));
    ratio(
        "Apply, against native",
        "one-big",
        at("one-big", NATIVE, "whole") / at("one-big", US, "apply"),
        1);
    ratio(
        "Apply, far target against near",
        "single-row",
        at("single-row", US, "apply") / at("single-row", FAR, "apply"),
        0.8);
    ratio(
        "Apply, 16 workers against 1",
        "slow-target",
        at("slow-target", workers(1), "apply") / at("slow-target", workers(16), "apply"),
        12);
    ratio(
        "Apply, 4 workers against 1",
        "hand-over",
        at("hand-over", workers(1), "apply") / at("hand-over", workers(4), "apply"),
        0.5);
    ratio(
        "Apply, against native",
        "keyless",
        at("keyless", NATIVE, "whole") / at("keyless", US, "apply"),
        5);
    ratio(
        "Apply, against the keyed update",
        "keyless-x10",
        at("update", US, "apply") / at("keyless-x10", US, "apply"),
        0.1);
    for (String name : List.of("stock-insert", "stock-update")) {
      ratio(
          "Apply, against the JDBC sink",
          name,
          at(name, DebeziumReplicator.JDBC, "apply") / at(name, DebeziumReplicator.LABEL, "apply"),
          3);
    }
    for (String name : List.of("wide", "wide-toast")) {
      ToDoubleFunction<String> seconds =
          columns ->
              at(name, sending(columns, "lz4"), "capture")
                  + at(name, sending(columns, "lz4"), "apply");
      ratio(
          "Kafka bytes, changed columns against all",
          name,
          at(name, sending("all", "lz4"), "Kafka MB")
              / at(name, sending("changed", "lz4"), "Kafka MB"),
          4);
      ratio(
          "Capture and apply, changed columns against all",
          name,
          seconds.applyAsDouble("all") / seconds.applyAsDouble("changed"),
          1);
    }
    ratio(
        "Whole, against Debezium + JDBC sink",
        "load",
        at("load", JDBC, "whole") / at("load", US, "whole"),
        4);
    ratio(
        "p99, against Debezium + JDBC sink",
        "latency",
        at("latency", JDBC, "p99 ms") / at("latency", US, "p99 ms"),
        1);
    ratio(
        "Rows a second, against a tenth of the backlog",
        "insert-x10",
        10 * at("insert", US, "whole") / at("insert-x10", US, "whole"),
        10 / 11.0);
  }

  private void ratio(String measure, String workload, double ratio, double target) {
    if (!Double.isNaN(ratio)) {
      row(
          Stream.of(
              measure,
              workload,
              number(ratio, 2),
              number(target, 1),
              Double.isNaN(target) ? "" : ratio >= target ? "yes" : "**no**"));
    }
  }

  private void timings() {
    out.append(
        """

        ## Seconds

        CPU is in seconds. Heap is the worker's largest after a collection, garbage in the old generation included.

        | Workload | Entrant | Phase | Runs | Median | Range | Source CPU | Kafka CPU | Connect CPU | Target CPU | Heap MB |
        |---|---|---|--:|--:|--:|--:|--:|--:|--:|--:|
        """);
    for (Results.Key key : results.keys()) {
      if (PHASES.contains(key.measure())) {
        List<String> cells = new ArrayList<>(summary(key, 2));
        PROCESSES.forEach(
            process ->
                cells.add(
                    number(
                        at(key.workload(), key.entrant(), key.measure() + " CPU " + process), 1)));
        cells.add(number(at(key.workload(), key.entrant(), key.measure() + " heap"), 0));
        row(cells.stream());
      }
    }
  }

  private void others() {
    out.append(
        "\n## Bytes and latency\n\n| Workload | Entrant | Measure | Runs | Median | Range |\n|---|---|---|--:|--:|--:|\n");
    results.keys().stream()
        .filter(
            key ->
                key.measure().endsWith(" ms")
                    || (key.measure().endsWith(" MB") && key.workload().startsWith("wide")))
        .forEach(key -> row(summary(key, 1).stream()));
  }

  private List<String> summary(Results.Key key, int digits) {
    List<Double> values = results.sorted(key);
    return List.of(
        key.workload(),
        key.entrant(),
        key.measure(),
        Integer.toString(values.size()),
        number(at(key.workload(), key.entrant(), key.measure()), digits),
        number(values.get(0), digits) + " to " + number(values.get(values.size() - 1), digits));
  }

  private void row(Stream<String> cells) {
    out.append(cells.collect(joining(" | ", "| ", " |\n")));
  }

  static String number(double value, int digits) {
    return Double.isNaN(value) ? "" : String.format(Locale.ROOT, "%." + digits + "f", value);
  }

  String markdown() {
    return out.toString();
  }

  void write(Path docs) {
    Chart drain = new Chart("Seconds to drain a backlog (shorter is better)");
    for (String name : Workload.FIRST_FIVE) {
      drain.group(name);
      drain.bar("Lockstep, Kafka to target", at(name, US, "apply"), true);
      drain.bar("Lockstep, slot to target", at(name, US, "whole"), true);
      drain.bar("native, slot to target", at(name, NATIVE, "whole"), false);
      drain.bar("JDBC sink, Kafka to target", at(name, JDBC, "apply"), false);
      drain.bar("Debezium + JDBC sink, slot to target", at(name, JDBC, "whole"), false);
    }
    Chart sweep = new Chart("Seconds to apply to a slow target (shorter is better)");
    results.keys().stream()
        .filter(key -> key.workload().equals("slow-target") && key.measure().equals("apply"))
        .forEach(
            key ->
                sweep.bar(key.entrant(), at(key.workload(), key.entrant(), key.measure()), true));
    Disk.write(docs.resolve("charts/drain.svg"), drain.svg());
    Disk.write(docs.resolve("charts/workers.svg"), sweep.svg());
    Disk.write(
        docs.resolve("figures.md"),
        "# Figures\n\n`./benchmark --write` makes this page; [Speed](speed.md) has the method.\n\n"
            + "![Seconds to drain each backlog](charts/drain.svg)\n\n![Seconds to apply with 1 to 16 workers](charts/workers.svg)\n\n"
            + markdown());
  }
}
