package io.lockstep.bench;

import static java.util.stream.Collectors.joining;
import static java.util.stream.Collectors.toSet;

import io.lockstep.embedded.Disk;
import io.lockstep.rig.Cluster;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Set;
import java.util.function.ToDoubleFunction;
import java.util.stream.Stream;

/**
 * A run's figures as Markdown: the ratios that have targets, and then everything that was measured.
 */
final class Report {
  static final String FAR = "far target";
  static final String EMPTY = "empty target";
  static final String UNSTAGED = "not staged";
  static final String LONGEST_LAG = "longest lag ms";
  private static final String NATIVE = NativeReplicator.LABEL;
  private static final String JDBC = JdbcSinkReplicator.LABEL;
  private static final List<String> PHASES = List.of("capture", "apply", "whole");
  static final List<String> PROCESSES = List.of("source", "Kafka", "Connect", "target");

  private static final double NONE = Double.NaN;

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
    return count + (count == 1 ? " worker" : " workers");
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
        "\n## Ratios\n\nEach is how many times as fast, or as small, Lockstep is. One in bold misses its target.\n\n| Measure | Workload | `packed` | Target | `keyed` | Target |\n|---|---|--:|--:|--:|--:|\n");
    Workload.HEADLINE.forEach(
        name -> against("Whole, against native", name, NATIVE, "whole", "whole", 2, 1));
    against("Whole, against native", "load", NATIVE, "whole", "whole", 1.5, 0.6);
    ratio(
        "Whole into an empty database, against pg_dump and pg_restore",
        "load",
        us -> at("load", DumpReplicator.LABEL, "whole") / at("load", us + ", " + EMPTY, "whole"),
        0.8,
        NONE);
    Workload.HEADLINE.forEach(
        name -> against("Apply, against native", name, NATIVE, "whole", "apply", NONE, NONE));
    against("Apply, against native", "one-big", NATIVE, "whole", "apply", 1, 1);
    against("Apply, against native", "keyless", NATIVE, "whole", "apply", 5, 5);
    variants("Apply, far target against near", "single-row", "", ", " + FAR, "apply", 0.8);
    variants(
        "Apply, 16 workers against 1",
        "slow-target",
        ", " + workers(1),
        ", " + workers(16),
        "apply",
        12);
    variants(
        "Apply, 4 workers against 1",
        "hand-over",
        ", " + workers(1),
        ", " + workers(4),
        "apply",
        NONE);
    for (String name : List.of("wide", "wide-toast")) {
      variants(
          "Kafka bytes, changed columns against all", name, ", all", ", changed", "Kafka MB", 4);
      ToDoubleFunction<String> seconds =
          entrant -> at(name, entrant, "capture") + at(name, entrant, "apply");
      ratio(
          "Capture and apply, changed columns against all",
          name,
          us -> seconds.applyAsDouble(us + ", all") / seconds.applyAsDouble(us + ", changed"),
          1,
          1);
    }
    variants(
        "Another table's longest lag, staged against not",
        "reload",
        ", " + UNSTAGED,
        "",
        LONGEST_LAG,
        NONE);
    tenfold("Rows a second, against a tenth of the backlog", "insert-x1", "insert-x10", "whole");
    ratio(
        "Rows a second, against a tenth of the backlog",
        "keyless-x10",
        us -> 10 * at("keyless", us, "apply") / at("keyless-x10", us, "apply"),
        NONE,
        NONE);
    tenfold(
        "Tables for a second of CPU, against a tenth of them",
        "tables-200",
        "tables-2000",
        "whole CPU");
    Workload.HEADLINE.forEach(
        name -> against("Apply, against the JDBC sink", name, JDBC, "apply", "apply", NONE, NONE));
    Stream.concat(Workload.HEADLINE.stream(), Stream.of("load"))
        .forEach(
            name ->
                against(
                    "Whole, against Debezium + JDBC sink",
                    name,
                    JDBC,
                    "whole",
                    "whole",
                    NONE,
                    NONE));
    against("p99, against Debezium + JDBC sink", "latency", JDBC, "p99 ms", "p99 ms", NONE, NONE);
    for (String name : List.of("stock-insert", "stock-update")) {
      ratio(
          "Apply, against the JDBC sink",
          name,
          us ->
              us.endsWith("keyed")
                  ? at(name, DebeziumReplicator.JDBC, "apply")
                      / at(name, DebeziumReplicator.LABEL, "apply")
                  : NONE,
          NONE,
          NONE);
    }
  }

  private void against(
      String title,
      String workload,
      String peer,
      String peers,
      String ours,
      double packed,
      double keyed) {
    ratio(title, workload, us -> at(workload, peer, peers) / at(workload, us, ours), packed, keyed);
  }

  private void variants(
      String title, String workload, String base, String other, String measure, double target) {
    ratio(
        title,
        workload,
        us -> at(workload, us + base, measure) / at(workload, us + other, measure),
        target,
        target);
  }

  private void tenfold(String title, String small, String large, String measure) {
    ratio(
        title,
        large,
        us -> 10 * at(small, us, measure) / at(large, us, measure),
        10 / 11.0,
        10 / 11.0);
  }

  /** Adds a row with each format's ratio, given its entrant, and its target. */
  private void ratio(
      String title, String workload, ToDoubleFunction<String> ratioOf, double... targets) {
    List<String> cells = new ArrayList<>(List.of(title, workload));
    boolean measured = false;
    for (int i = 0; i < targets.length; i++) {
      double ratio =
          ratioOf.applyAsDouble(LockstepReplicator.label(LockstepReplicator.FORMATS.get(i)));
      measured |= !Double.isNaN(ratio);
      cells.add(ratio < targets[i] ? "**" + number(ratio, 2) + "**" : number(ratio, 2));
      cells.add(number(targets[i], 1));
    }
    if (measured) {
      row(cells.stream());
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
    Chart drain = new Chart("Seconds to drain a backlog, from slot to target (shorter is better)");
    for (String name : Workload.HEADLINE) {
      drain.group(name);
      LockstepReplicator.FORMATS.stream()
          .map(LockstepReplicator::label)
          .forEach(us -> drain.bar(us, at(name, us, "whole"), true));
      drain.bar(NATIVE, at(name, NATIVE, "whole"), false);
      drain.bar(JDBC, at(name, JDBC, "whole"), false);
    }
    Chart sweep = new Chart("Seconds to apply to a slow target (shorter is better)");
    results.keys().stream()
        .filter(key -> key.workload().equals("slow-target") && key.measure().equals("apply"))
        .forEach(
            key ->
                sweep.bar(key.entrant(), at(key.workload(), key.entrant(), key.measure()), true));
    Set<String> run = results.keys().stream().map(Results.Key::workload).collect(toSet());
    if (run.containsAll(Workload.HEADLINE)) {
      Disk.write(docs.resolve("charts/drain.svg"), drain.svg());
    }
    if (run.contains("slow-target")) {
      Disk.write(docs.resolve("charts/workers.svg"), sweep.svg());
    }
    Path page = docs.resolve("figures.md");
    Disk.write(
        page,
        "# Figures\n\n`./benchmark --write` makes this page; [Speed](speed.md) has the method.\n\n"
            + "![Seconds to drain each backlog](charts/drain.svg)\n\n![Seconds to apply with 1 to 16 workers](charts/workers.svg)\n\n"
            + withOtherWorkloads(Disk.read(page), run));
  }

  /**
   * Puts the rows of the workloads that were not run before ours, if they are from a like machine.
   */
  private String withOtherWorkloads(String page, Set<String> run) {
    String[] ours = markdown().split("(?<=--:\\|\n)", -1);
    String[] earlier = page.split("(?<=--:\\|\n)", -1);
    if (!page.contains(markdown().lines().findFirst().orElseThrow())) {
      return markdown();
    }
    for (int table = 1; table < ours.length; table++) {
      ours[table] =
          earlier[table]
                  .lines()
                  .takeWhile(line -> line.startsWith("|"))
                  .filter(line -> run.stream().noneMatch(name -> line.contains("| " + name + " |")))
                  .map(line -> line + "\n")
                  .collect(joining())
              + ours[table];
    }
    return String.join("", ours);
  }
}
