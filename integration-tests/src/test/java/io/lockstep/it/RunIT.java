package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedKafka;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.TestStream;
import java.io.StringReader;
import java.net.URI;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The command that keeps servers of its own in a folder. */
@Order(Cluster.HEAVY)
@Tag("slow")
class RunIT {
  private static final int TERMINATED = 143;

  @Test
  void runCarriesOnAfterAStopAndLeavesNoProcessBehind(@TempDir Path folder) throws Exception {
    TestStream link = Cluster.shared().link();
    Files.setPosixFilePermissions(folder, PosixFilePermissions.fromString("rwxr-xr-x"));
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
      assertOnlyItsOwnerGetsIn(folder);
      link.source.execute(
          "CREATE TABLE p (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE UNLOGGED TABLE p1 PARTITION OF p DEFAULT");
      link.await().until(() -> first.output().contains("public.p1 is unlogged"));
      link.source.execute("DROP TABLE p");
      link.await().until(() -> first.output().contains("follows the source again"));
      first.handle().destroy();
      assertThat(first.finish(TERMINATED)).contains("keeps WAL", "lockstep remove --data");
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

  private static void assertOnlyItsOwnerGetsIn(Path folder) throws Exception {
    assertThat(PosixFilePermissions.toString(Files.getPosixFilePermissions(folder)))
        .isEqualTo("rwx------");
    URI url = URI.create(Disk.read(folder.resolve("connect.url")).strip());
    assertThat(new ConnectClient(url).connectors()).hasSize(2);
    for (String credentials : List.of("", "lockstep:wrong@")) {
      assertThatThrownBy(
              new ConnectClient(
                      URI.create("http://" + credentials + url.getHost() + ":" + url.getPort()))
                  ::connectors)
          .hasMessageContaining("401");
    }
    Properties worker = new Properties();
    worker.load(new StringReader(Disk.read(folder.resolve("connect/connect.properties"))));
    Map<String, Object> settings =
        new HashMap<>(Map.of("bootstrap.servers", worker.get("bootstrap.servers")));
    settings.putAll(EmbeddedKafka.clientSettings("wrong"));
    try (Admin admin = Admin.create(settings)) {
      assertThatThrownBy(admin.listTopics().names()::get)
          .hasCauseInstanceOf(SaslAuthenticationException.class);
    }
  }
}
