package io.lockstep.embedded;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * Where the build left what the servers are started from. {@code -Dlockstep.home} names the
 * checkout.
 */
public final class Home {
  private Home() {}

  public static Path resolve(String path) {
    Path found =
        Path.of(System.getProperty("lockstep.home", "."))
            .resolve(path)
            .toAbsolutePath()
            .normalize();
    if (!Files.exists(found)) {
      throw new IllegalStateException(
          found + " is missing. Run mvn -DskipTests package in the checkout.");
    }
    return found;
  }

  /** Unzips both plugin archives into a folder, as an operator would. */
  public static Path installPlugins(Path folder) {
    Disk.delete(folder);
    for (String module : List.of("connector-source", "connector-sink")) {
      Path target = resolve(module + "/target");
      Disk.unzip(
          Disk.list(target).stream()
              .filter(file -> file.toString().endsWith(".zip"))
              .findFirst()
              .orElseThrow(
                  () ->
                      new IllegalStateException(
                          target
                              + " has no plugin archive. Run mvn -DskipTests package in the checkout.")),
          folder);
    }
    return folder;
  }
}
