package io.lockstep.rig;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.Installation;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/**
 * The last release, built from this repository's history, so that tests can upgrade from what it
 * really stores.
 */
public final class Release {
  private static final String COMMIT = "d493656";

  private Release() {}

  /** Its checkout, which is built on the first call. */
  public static synchronized Path home() throws IOException, InterruptedException {
    Path home = Installation.resolve("integration-tests/target").resolve("release-" + COMMIT);
    if (!Files.exists(home.resolve("cli/target/built"))) {
      Disk.delete(home);
      Files.createDirectories(home);
      ProcessBuilder build =
          new ProcessBuilder(
              "sh",
              "-c",
              "git archive $0 | tar -x -C \"$1\" && cd \"$1\" && mvn -q -B -Dquick -Dmaven.test.skip -pl cli -am $2 package && touch cli/target/built",
              COMMIT,
              home.toString(),
              Optional.ofNullable(System.getProperty("embedded.kafka.version"))
                  .map("-Dembedded.kafka.version="::concat)
                  .orElse(""));
      try (Command command =
          new Command(build.directory(Installation.resolve(".").toFile()), Map.of(), "")) {
        command.finish(0);
      }
    }
    return home;
  }

  /** Unzips its two plugin archives into a folder. */
  public static Path installPlugins(Path folder) throws IOException, InterruptedException {
    for (String module : List.of("connector-source", "connector-sink")) {
      Disk.unzip(
          Disk.list(home().resolve(module + "/target")).stream()
              .filter(file -> file.toString().endsWith(".zip"))
              .findFirst()
              .orElseThrow(),
          folder);
    }
    return folder;
  }
}
