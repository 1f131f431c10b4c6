package io.lockstep.rig;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;

/** Whole distributions of PostgreSQL. Maven's have no pg_upgrade, pg_dump or pgbench. */
public final class Programs {
  private Programs() {}

  /** The bin folder of Debian's package, or else of conda-forge's, which this installs. */
  public static synchronized Path bin(int major) throws IOException, InterruptedException {
    Path debian = Path.of("/usr/lib/postgresql/" + major + "/bin");
    // The servers run as another user, who may not see into the checkout.
    Path prefix = Path.of(System.getProperty("java.io.tmpdir"), "lockstep-postgres-" + major);
    if (!Files.exists(debian.resolve("pg_upgrade"))
        && !Files.exists(prefix.resolve("bin/pg_upgrade"))) {
      ProcessBuilder install =
          new ProcessBuilder(
              "sh",
              "-c",
              "micromamba create -y -q -p \"$0\" -c conda-forge postgresql=" + major,
              prefix.toString());
      try (Command command = new Command(install, Map.of(), "")) {
        command.finish(0);
      }
    }
    return Files.exists(debian.resolve("pg_upgrade")) ? debian : prefix.resolve("bin");
  }
}
