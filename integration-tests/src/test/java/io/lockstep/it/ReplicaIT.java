package io.lockstep.it;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.Comparison;
import io.lockstep.rig.Runbook;
import io.lockstep.rig.TestStream;
import java.io.InputStream;
import java.net.URI;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** The runbook for a replica, under {@code run}. */
@Order(Cluster.HEAVY)
@Tag("slow")
class ReplicaIT {
  private static final String PAGE = "replica.md";

  @Test
  void aConflictIsFoundAndMendedWhileCaptureGoesOn(@TempDir Path folder) throws Exception {
    TestStream link = Cluster.shared().linkFromOwnServer();
    ConnectionInfo source = Cluster.owned(link.source);
    ConnectionInfo reports = Cluster.owned(Cluster.shared().newTarget());
    source.execute(
        "CREATE TABLE orders (id int PRIMARY KEY, item text); CREATE TABLE log (id serial PRIMARY KEY, line text)");
    Runbook runbook =
        new Runbook(
            PAGE,
            folder,
            Map.of(
                "LOCKSTEP_SOURCE",
                Command.url(source),
                "LOCKSTEP_TARGET",
                Command.url(Cluster.owned(link.target)),
                "REPORTS",
                Command.url(reports),
                "LOCKSTEP_DATA",
                "kept"));
    String service =
        Runbook.block(PAGE, "ExecStart")
            .replaceFirst("(?s).*ExecStart=(.*?)\n.*", "exec $1")
            .replace("50GB", "4MB");

    try (Command run = runbook.start(service)) {
      link.await().until(() -> run.output().contains("Streaming"));
      link.target.execute("INSERT INTO orders VALUES (1, 'in the way')");
      source.execute(
          "INSERT INTO orders VALUES (1, 'first'); INSERT INTO log (line) VALUES ('with it')");
      link.await().until(() -> run.output().contains("insert_exists"));
      assertThat(runbook.run("lockstep status", 1))
          .contains("public.orders", "insert_exists", "lockstep reload");

      // Random text does not compress, so this fills the folder.
      source.execute(
          "INSERT INTO log (line) SELECT gen_random_uuid() FROM generate_series(1, 150000)");
      link.await().until(() -> run.output().contains("Capture is paused"));
      runbook.run("lockstep reload", 0);
      link.await().until(() -> link.differences().isEmpty());

      link.target.execute("INSERT INTO orders VALUES (2, 'second')");
      source.execute("INSERT INTO orders VALUES (2, 'second')");
      link.await().until(() -> link.problems().contains("insert_exists"));
      runbook.run("lockstep skip", 0);
      source.execute("ALTER TABLE orders ADD note text; INSERT INTO orders VALUES (3, 'third')");
      link.await()
          .until(() -> link.differences().isEmpty() && run.output().contains("ALTER TABLE"));
      assertThat(run.output()).containsPattern("\\d\\d:\\d\\d:\\d\\d  Reloaded \\[public.orders]");
      try (InputStream metrics =
          URI.create(run.output().replaceFirst("(?s).*(http://\\S+/metrics).*", "$1"))
              .toURL()
              .openStream()) {
        assertThat(new String(metrics.readAllBytes(), UTF_8)).contains("lockstep_rows_total");
      }

      runbook.run("lockstep deploy", 0);
      link.await()
          .until(() -> Comparison.of(source, reports).stream().allMatch(Comparison.Result::equal));
      runbook.shell("lockstep remove --yes", 0);
      assertThat(run.finish(0)).contains("was removed");
    }
    assertThat(folder.resolve("kept")).doesNotExist();
    assertThat(reports.query("SELECT 1 FROM pg_namespace WHERE nspname = 'lockstep'")).isEmpty();
  }
}
