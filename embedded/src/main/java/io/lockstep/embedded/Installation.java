package io.lockstep.embedded;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;

/**
 * Where the files are that servers are started from. {@code -Dlockstep.home} names a checkout, or
 * the unzipped command, which has the same paths without their {@code /target}.
 */
public final class Installation {
  private Installation() {}

  public static Path resolve(String path) {
    Path home = Path.of(System.getProperty("lockstep.home", ".")).toAbsolutePath();
    boolean checkout = Files.exists(home.resolve("pom.xml"));
    Path found = home.resolve(checkout ? path : path.replace("/target", "")).normalize();
    if (!Files.exists(found)) {
      throw new IllegalStateException(
          found
              + " is missing. "
              + (checkout
                  ? "Run mvn -DskipTests package in the checkout."
                  : "Unzip the command's archive again."));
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
