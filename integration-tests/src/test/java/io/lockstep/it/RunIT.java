package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.Link;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The command that keeps servers of its own in a folder. */
@Order(Cluster.HEAVY)
class RunIT {
  private static final int TERMINATED = 143;

  @Test
  void runCarriesOnAfterAStopAndLeavesNoProcessBehind(@TempDir Path folder) throws Exception {
    Link link = Cluster.shared().link();
    link.source.execute(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE log (line text); INSERT INTO t VALUES (1); INSERT INTO log VALUES ('loaded')");
    String password = link.target.password();
    String[] run = {
      "run",
      "--source",
      link.source.jdbcUrl() + "?user=postgres&password=" + link.source.password(),
      "--target",
      Command.url(link.target.as("postgres", null)),
      "--data",
      folder.toString()
    };
    Map<String, String> environment = Map.of("PGPASSWORD", password);

    assertThat(
            Command.run(
                2,
                "run",
                "--source",
                Command.url(link.source),
                "--target",
                Command.url(link.source).replaceFirst("127.0.0.1", "localhost")))
        .contains("the same database");
    try (Command refused = new Command(environment, "n\n", run)) {
      assertThat(refused.finish(1))
          .contains("ALTER TABLE \"public\".\"log\" REPLICA IDENTITY FULL;");
      assertThat(link.source.query("SELECT pubname FROM pg_publication")).isEmpty();
    }
    try (Command first = new Command(environment, "y\n", run)) {
      link.await().until(() -> link.differences().isEmpty());
      first.handle().destroy();
      assertThat(first.finish(TERMINATED))
          .contains("keeps WAL", "SELECT pg_drop_replication_slot('lockstep_run_");
    }
    link.source.execute("INSERT INTO t VALUES (2); INSERT INTO log VALUES ('streamed')");
    List<String> loadedRow = link.target.query("SELECT xmin FROM t");
    try (Command second = new Command(environment, "", run)) {
      link.await().until(() -> link.differences().isEmpty());
      assertThat(link.target.query("SELECT xmin FROM t WHERE id = 1"))
          .as("not loaded again")
          .isEqualTo(loadedRow);
      assertThat(
              Command.run(
                  2, run[0], run[1], run[2], run[3], Command.url(link.target), run[5], run[6]))
          .contains("Another lockstep run is using");
      List<ProcessHandle> children = second.handle().children().toList();
      second.handle().destroyForcibly();
      assertThat(children).hasSize(2);
      link.await()
          .until(() -> children.stream().noneMatch(child -> child.info().command().isPresent()));
    }
    try (Stream<Path> files = Files.walk(folder)) {
      assertThat(
              files.filter(
                  file ->
                      file.toString().matches(".*\\.(log|properties)")
                          && Disk.read(file).contains(password)))
          .isEmpty();
    }
  }
}
