package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.Installation;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.TestStream;
import java.nio.file.Path;
import java.sql.SQLException;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/** Both connectors under the roles that docs/deployment.md describes, over TLS with SCRAM. */
class PrivilegeIT {
  private static final String PASSWORD = "correct-horse-battery";

  @Test
  void theDocumentedRolesAreEnough() throws Exception {
    try (EmbeddedPostgres server = Cluster.shared().addPostgres("tls")) {
      Path certificate = requireTls(server);
      ConnectionInfo source = Cluster.shared().newDatabase(server.admin());
      ConnectionInfo target = Cluster.shared().newDatabase(server.admin());
      String schema =
          "CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY REFERENCES parent ON DELETE CASCADE)";
      source.execute(
          schema + "; INSERT INTO parent VALUES (1), (2); INSERT INTO child VALUES (1), (2)");
      target.execute(schema);
      boolean grantsParameters =
          Integer.parseInt(source.query("SHOW server_version_num").get(0)) >= 150_000;
      source.execute(documented("source"));
      target.execute(
          grantsParameters
              ? documented("target")
              : documented("target")
                  .replaceFirst(
                      "GRANT SET ON PARAMETER.*",
                      "ALTER ROLE lockstep_sink SET session_replication_role = replica;"));

      Map<String, String> tls =
          Map.of("sslmode", "verify-full", "sslrootcert", certificate.toString());
      try (TestStream link = Cluster.shared().link(source, target)) {
        link.capture =
            ConnectorSpec.source(
                    link.name,
                    new ConnectionInfo(
                        source.host(),
                        source.port(),
                        source.name(),
                        "lockstep_source",
                        PASSWORD,
                        tls))
                .with("publication.name", "lockstep");
        link.apply =
            ConnectorSpec.sink(
                link.name,
                new ConnectionInfo(
                    target.host(), target.port(), target.name(), "lockstep_sink", PASSWORD, tls));
        link.start()
            .source
            .execute(
                "DELETE FROM parent WHERE id = 1; TRUNCATE child; INSERT INTO child VALUES (2)");
        link.assertEqualOnceCaughtUp();

        assertThat(
                source.query(
                    "SELECT DISTINCT concat(usename, ' ', ssl, ' ', rolsuper) FROM pg_stat_activity JOIN pg_stat_ssl USING (pid) JOIN pg_roles ON rolname = usename WHERE usename ~ 'lockstep'"))
            .containsExactlyInAnyOrder("lockstep_source t f", "lockstep_sink t f");
        assertThat(
                target.query(
                    "SELECT has_function_privilege('public', oid, 'EXECUTE') OR proconfig::text !~ 'search_path=pg_catalog' OR proconfig IS NULL FROM pg_proc WHERE pronamespace = 'lockstep'::regnamespace"))
            .isNotEmpty()
            .containsOnly("f");
        target.execute("ALTER ROLE lockstep_sink PASSWORD 'changed'");
        target.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'lockstep_sink'");
        assertThat(link.sinkFailure())
            .contains("password authentication failed")
            .doesNotContain(PASSWORD);
        assertThat(Disk.read(Cluster.shared().worker().log())).doesNotContain(PASSWORD);
      }
    }
  }

  /**
   * The SQL block that follows the comment {@code -- On the source} or {@code -- On the target}.
   */
  private static String documented(String side) {
    Matcher block =
        Pattern.compile("(?s)-- On the " + side + "\\n(.*?)```")
            .matcher(Disk.read(Installation.resolve("docs/deployment.md")));
    assertThat(block.find()).isTrue();
    return block.group(1).replace("'...'", "'" + PASSWORD + "'");
  }

  private static Path requireTls(EmbeddedPostgres server) throws SQLException {
    Path data = server.data();
    server.run(
        "sh",
        "-c",
        "cd \"$0\" && openssl req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
            + " -keyout server.key -out server.crt && chmod 600 server.key && echo 'hostssl all all 127.0.0.1/32 scram-sha-256' > pg_hba.conf && echo 'ssl = on' >> postgresql.conf",
        data.toString());
    server.crash();
    server.start();
    return data.resolve("server.crt");
  }
}
