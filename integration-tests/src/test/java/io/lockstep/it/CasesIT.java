package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.Home;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Link;
import io.lockstep.rig.Script;
import java.nio.file.Path;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Assumptions;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/**
 * Each case in {@code resources/cases} is a script in sections: {@code -- @schema} for both sides,
 * {@code -- @target}, {@code -- @existing} before the load, and {@code -- @changes} after it.
 * {@code -- @requires N} names the oldest PostgreSQL that understands it. {@code -Dcases=REGEX}
 * picks some.
 */
class CasesIT {
  private static final Pattern SECTION = Pattern.compile("(?ms)^-- @(\\w+)(.*?)(?=^-- @|\\z)");

  static Stream<String> cases() {
    return Disk.list(folder()).stream()
        .map(file -> file.getFileName().toString())
        .filter(Pattern.compile(System.getProperty("cases", "")).asPredicate());
  }

  private static Path folder() {
    return Home.resolve("integration-tests/src/test/resources/cases");
  }

  @ParameterizedTest(name = "{0}")
  @MethodSource("cases")
  void endsEqualBySnapshotAndByStream(String file) throws Exception {
    Map<String, String> sections =
        SECTION
            .matcher(Disk.read(folder().resolve(file)))
            .results()
            .collect(Collectors.toMap(match -> match.group(1), match -> match.group(2)));
    try (Link link = Cluster.shared().link()) {
      int version = Integer.parseInt(link.source.query("SHOW server_version_num").get(0)) / 10_000;
      if (version < Integer.parseInt(sections.getOrDefault("requires", "0").strip())) {
        System.err.println(
            file + " is not run: PostgreSQL " + version + " does not have what it tests");
        Assumptions.abort(file + " needs a newer PostgreSQL");
      }
      Script.run(link.source, sections.get("schema"));
      Script.run(link.target, sections.get("schema"));
      Script.run(link.target, sections.getOrDefault("target", ""));
      Script.run(link.source, sections.getOrDefault("existing", ""));
      link.start();
      assertThat(link.differences()).as("tables of %s that differ after the load", file).isEmpty();
      Script.run(link.source, sections.get("changes"));
      link.catchUp();
      assertThat(link.differences())
          .as("tables of %s that differ after the changes", file)
          .isEmpty();
    }
  }
}
