package io.lockstep.it;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Comparison;
import io.lockstep.rig.Script;
import io.lockstep.rig.TestStream;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Replicates sample databases that are not part of the project. CONTRIBUTING.md has the command and
 * the folder's layout.
 */
class SamplesCheck {
  static List<Path> samples() {
    return Disk.list(
        Path.of(requireNonNull(System.getProperty("samples"), "Pass -Dsamples=FOLDER")));
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("samples")
  void endsEqualBySnapshot(Path sample) throws Exception {
    replicate(sample, true);
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("samples")
  void endsEqualByStream(Path sample) throws Exception {
    replicate(sample, false);
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("samples")
  void anEmptyTargetGetsTheSchemaBySnapshotAndByStream(Path sample) throws Exception {
    for (boolean fillFirst : List.of(true, false)) {
      try (TestStream link = Cluster.shared().link().full()) {
        if (!fillFirst) {
          link.start();
        }
        Script.run(link.source, String.join("\n", files(sample)));
        link.start().awaitSameSchema();
        Script.run(link.source, Disk.read(sample.resolve("changes.sql")));
        link.awaitSameSchema();
      }
    }
  }

  private static List<String> files(Path sample) {
    return Disk.list(sample).stream()
        .filter(file -> file.toString().endsWith(".sql") && !file.endsWith("changes.sql"))
        .sorted(Comparator.comparing(file -> !file.getFileName().toString().contains("schema")))
        .map(
            file ->
                Disk.read(file)
                    .replaceAll("(?m)^(DROP DATABASE|CREATE DATABASE|\\\\).*[^.\\n]$", ""))
        .toList();
  }

  /** A sample's SQL up to its first rows. */
  static String schema(Path sample) {
    List<String> files = files(sample);
    return files.size() > 1
        ? files.get(0)
        : files.get(0).substring(0, files.get(0).indexOf("INSERT INTO"));
  }

  private static void replicate(Path sample, boolean fillFirst) throws Exception {
    String whole = String.join("\n", files(sample));
    int rowsBegin = schema(sample).length();
    try (TestStream link = Cluster.shared().link()) {
      Script.run(link.source, whole.substring(0, rowsBegin));
      Script.run(link.target, whole.substring(0, rowsBegin));
      if (!fillFirst) {
        link.start();
      }
      Script.run(link.source, whole.substring(rowsBegin));
      link.start().assertEqualOnceCaughtUp();
      assertThat(
              Comparison.of(link.source, link.target).stream()
                  .mapToLong(Comparison.Result::rows)
                  .sum())
          .isGreaterThan(10_000);
      Script.run(link.source, Disk.read(sample.resolve("changes.sql")));
      link.assertEqualOnceCaughtUp();
    }
  }
}
