package io.lockstep.bench;

import static org.awaitility.Awaitility.await;

import io.lockstep.embedded.ChildProcess;
import io.lockstep.embedded.Disk;
import io.lockstep.rig.Cluster;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Times one phase, with the CPU that each process spent in it and the worker's largest live heap.
 */
final class Stopwatch {
  static final String GC_LOG = "gc.log";

  private static final Pattern HEAP_AFTER_GC = Pattern.compile("->(\\d+)M\\(");
  private static final Duration TIMEOUT = Duration.ofMinutes(20);
  private static final double CLOCK_TICKS = 100;

  /** What starts a phase. */
  interface Action {
    void run() throws Exception;
  }

  private final Cluster cluster;
  private final Results results;
  private final String workload;
  private final String entrant;

  Stopwatch(Cluster cluster, Results results, String workload, String entrant) {
    this.cluster = cluster;
    this.results = results;
    this.workload = workload;
    this.entrant = entrant;
  }

  Stopwatch forEntrant(String other) {
    return new Stopwatch(cluster, results, workload, other);
  }

  void time(String phase, Action start, Callable<Boolean> done) throws Exception {
    cluster.sourceServer().admin().execute("CHECKPOINT");
    cluster.targetServer().admin().execute("CHECKPOINT");
    Path gcLog = cluster.worker().log().resolveSibling(GC_LOG);
    int gcLogged = Disk.read(gcLog).length();
    Map<String, Double> cpuBefore = cpu();
    long started = System.nanoTime();
    start.run();
    await()
        .atMost(TIMEOUT)
        .pollDelay(Duration.ZERO)
        .pollInterval(Duration.ofMillis(20))
        .pollInSameThread()
        .until(done);
    double seconds = (System.nanoTime() - started) / 1e9;
    note(phase, seconds);
    StringBuilder line =
        new StringBuilder(
            String.format(
                Locale.ROOT, "%-13s %-24s %-8s %6.2f s   CPU", workload, entrant, phase, seconds));
    Map<String, Double> cpuAfter = cpu();
    note(
        phase + " CPU",
        cpuAfter.keySet().stream()
            .mapToDouble(process -> cpuAfter.get(process) - cpuBefore.get(process))
            .sum());
    cpuAfter.forEach(
        (process, after) -> {
          note(phase + " CPU " + process, after - cpuBefore.get(process));
          line.append(
              String.format(Locale.ROOT, "  %s %.1f", process, after - cpuBefore.get(process)));
        });
    HEAP_AFTER_GC
        .matcher(Disk.read(gcLog).substring(gcLogged))
        .results()
        .mapToDouble(heap -> Double.parseDouble(heap.group(1)))
        .max()
        .ifPresent(heap -> note(phase + " heap", heap));
    System.err.println(line);
  }

  void note(String measure, double value) {
    results.add(workload, entrant, measure, value);
  }

  private Map<String, Double> cpu() {
    Map<String, Double> seconds = new LinkedHashMap<>();
    seconds.put("source", cpu(cluster.sourceServer().process()));
    seconds.put("Kafka", cpu(cluster.broker().process()));
    seconds.put("Connect", cpu(cluster.worker().process()));
    seconds.put("target", cpu(cluster.targetServer().process()));
    return seconds;
  }

  /** A process's CPU seconds, with those of its children, living and dead. It needs Linux. */
  private static double cpu(ChildProcess child) {
    return Stream.concat(Stream.of(child.handle()), child.handle().children())
        .mapToDouble(
            process -> {
              try {
                String stat =
                    Files.readString(Path.of("/proc", Long.toString(process.pid()), "stat"));
                return Arrays.stream(stat.substring(stat.lastIndexOf(')') + 2).split(" ", -1))
                        .skip(11)
                        .limit(4)
                        .mapToLong(Long::parseLong)
                        .sum()
                    / CLOCK_TICKS;
              } catch (IOException gone) {
                return 0;
              }
            })
        .sum();
  }
}
