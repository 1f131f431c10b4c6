package io.lockstep.rig;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.Installation;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.sql.SQLException;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;

/**
 * A script in sections, each after a line such as {@code -- @schema}. {@code -Dcases=REGEX} picks
 * some.
 */
public record Case(String file, Map<String, String> sections) {
  private static final Pattern SECTION = Pattern.compile("(?ms)^-- @([\\w-]+)(.*?)(?=^-- @|\\z)");

  /** The cases in a folder of the tests' resources. */
  public static Stream<Case> in(String folder) {
    return Disk.list(Installation.resolve("integration-tests/src/test/resources/" + folder))
        .stream()
        .filter(
            file ->
                Pattern.compile(System.getProperty("cases", ""))
                    .matcher(file.getFileName().toString())
                    .find())
        .map(
            file ->
                new Case(
                    file.getFileName().toString(),
                    SECTION
                        .matcher(Disk.read(file))
                        .results()
                        .collect(
                            Collectors.toMap(match -> match.group(1), match -> match.group(2)))));
  }

  /** A section's text, or nothing. */
  public String get(String section) {
    return sections.getOrDefault(section, "").strip();
  }

  /** Aborts the test, and says so, if the source is too old for the case. */
  public void requireVersion(TestStream link) throws SQLException {
    int version = Integer.parseInt(link.source.query("SHOW server_version_num").get(0)) / 10_000;
    if (version < Integer.parseInt("0" + get("requires"))) {
      System.err.println(
          file + " is not run: PostgreSQL " + version + " does not have what it tests");
      Assumptions.abort(file + " needs a newer PostgreSQL");
    }
  }

  /** Fills both databases, starts the link, and checks the load. */
  public void load(TestStream link) throws Exception {
    requireVersion(link);
    Script.run(link.source, get("schema"));
    Script.run(link.target, get("schema"));
    Script.run(link.target, get("target"));
    Script.run(link.source, get("existing"));
    link.start();
    assertThat(link.differences()).as("tables of %s that differ after the load", file).isEmpty();
  }

  @Override
  public String toString() {
    return file;
  }

  /** A server of the version that the case names, or null if it names none. */
  public EmbeddedPostgres ownServer(Cluster cluster) {
    return get("server").isEmpty() ? null : cluster.ownServer(get("server"), Map.of());
  }

  /** A new database on a server, in the encoding that the case names. */
  public ConnectionInfo newSource(Cluster cluster, ConnectionInfo server) throws SQLException {
    String encoding = get("source-encoding");
    return cluster.newDatabase(
        server, encoding.isEmpty() ? "" : "TEMPLATE template0 ENCODING " + encoding);
  }
}
