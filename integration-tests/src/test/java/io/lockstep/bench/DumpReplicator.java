package io.lockstep.bench;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Command;
import io.lockstep.rig.TestStream;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * {@code pg_dump} and then {@code pg_restore}, with two jobs each and no compression. It can only
 * load.
 */
record DumpReplicator(Path bin, Path folder) implements Replicator {
  static final String LABEL = "pg_dump + pg_restore";

  @Override
  public String label() {
    return LABEL;
  }

  @Override
  public void prepare(TestStream link, Workload workload) {
    throw new UnsupportedOperationException(LABEL + " follows no changes");
  }

  @Override
  public void drain(TestStream link, Workload workload, Stopwatch stopwatch) {
    prepare(link, workload);
  }

  @Override
  public boolean makesSchema() {
    return true;
  }

  @Override
  public void launch(TestStream link) throws Exception {
    run(
        "pg_dump",
        link.source,
        "-Fd",
        "-Z0",
        "--no-publications",
        "--no-sync",
        "-f",
        folder.toString());
    run("pg_restore", link.target, folder.toString());
  }

  private void run(String program, ConnectionInfo database, String... more) throws Exception {
    List<String> command =
        new ArrayList<>(
            List.of(bin.resolve(program).toString(), "-j2", "-d", Command.url(database)));
    command.addAll(List.of(more));
    assertThat(new ProcessBuilder(command).inheritIO().start().waitFor()).as(program).isZero();
  }

  @Override
  public void retire(TestStream link) {
    Disk.delete(folder);
  }
}
