package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.Installation;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.Command;
import io.lockstep.rig.TestStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Iterator;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The README's commands, as it spells them, from the packaged command and outside the checkout. */
@Order(Cluster.HEAVY)
class ReadmeIT {
  private static final Pattern COMMAND = Pattern.compile("(?m)^\\./lockstep (.*?) *(?:#.*)?$");

  @TempDir static Path folder;

  @BeforeAll
  static void unzip() throws IOException {
    Disk.unzip(
        Disk.list(Installation.resolve("cli/target")).stream()
            .filter(file -> file.toString().endsWith(".zip"))
            .findAny()
            .orElseThrow(),
        folder);
    Path script = Disk.list(folder).get(0).resolve("lockstep");
    assertThat(script.toFile().setExecutable(true)).isTrue();
    Files.createSymbolicLink(folder.resolve("lockstep"), script);
  }

  private static List<String> commands() {
    return COMMAND
        .matcher(Disk.read(Installation.resolve("README.md")))
        .results()
        .map(match -> match.group(1))
        .toList();
  }

  private static Command start(String command, Map<String, String> environment) throws IOException {
    return new Command(
        new ProcessBuilder("sh", "-c", "exec ./lockstep " + command).directory(folder.toFile()),
        environment,
        "");
  }

  @Test
  @Tag("slow")
  void theDemoEndsEqual() throws Exception {
    try (Command demo = start(commands().get(0) + " --seconds 3", Map.of())) {
      assertThat(demo.finish(0))
          .contains("rows/s", "busy connections", " 0 torn.", "The target equals the source.");
    }
  }

  @Test
  void theQuickStartEndsWithAFreshIdOnTheTarget() throws Exception {
    TestStream link = Cluster.shared().link();
    link.source.execute(
        "CREATE TABLE orders (id serial PRIMARY KEY, item text); INSERT INTO orders (item) VALUES ('loaded')");
    Map<String, String> environment =
        Map.of(
            "LOCKSTEP_SOURCE",
            Command.url(link.source),
            "LOCKSTEP_TARGET",
            Command.url(link.target));
    Iterator<String> commands = commands().listIterator(1);

    try (Command run = start(commands.next(), environment)) {
      link.await().until(() -> link.differences().isEmpty());
      link.source.execute(
          "INSERT INTO orders (item) VALUES ('streamed'); CREATE TABLE added (id int PRIMARY KEY); INSERT INTO added VALUES (1)");
      link.await().until(() -> link.differences().isEmpty());
      link.target.execute("UPDATE orders SET item = 'spoiled' WHERE id = 1");

      assertThat(finish(commands, environment, 0)).contains("streaming", "slot holds");
      assertThat(finish(commands, environment, 1))
          .contains("different (id)=(1)", "lockstep reload public.orders");
      assertThat(finish(commands, environment, 0)).contains("Reloaded public.orders");
      assertThat(finish(commands, environment, 0))
          .contains("The target equals the source", "is fenced");
      assertThat(run.finish(0)).contains("event triggers", "was cut over", "lockstep remove");
      assertThat(finish(commands, environment, 0))
          .contains("slot lockstep_run_", "the event triggers");
    }
    assertThat(commands).isExhausted();
    assertThat(link.target.query("INSERT INTO orders (item) VALUES ('new') RETURNING id"))
        .containsExactly("3");
  }

  private static String finish(
      Iterator<String> commands, Map<String, String> environment, int exitCode) throws Exception {
    try (Command command = start(commands.next(), environment)) {
      return command.finish(exitCode);
    }
  }

  @Test
  void theArchivesDocsHaveNoDeadLink() throws IOException {
    try (Stream<Path> files = Files.walk(Disk.list(folder).get(1))) {
      List<Path> pages = files.filter(file -> file.toString().endsWith(".md")).toList();
      assertThat(pages)
          .isNotEmpty()
          .allSatisfy(
              page ->
                  assertThat(
                          Pattern.compile("]\\((?!http)([^)#]*)#?([^)]*)\\)")
                              .matcher(Disk.read(page))
                              .results())
                      .allSatisfy(
                          link -> {
                            Path target =
                                link.group(1).isEmpty() ? page : page.resolveSibling(link.group(1));
                            assertThat(target).as("%s in %s", link.group(), page).exists();
                            if (!link.group(2).isEmpty()) {
                              assertThat(
                                      Disk.read(target)
                                          .lines()
                                          .filter(line -> line.startsWith("#"))
                                          .map(
                                              line ->
                                                  line.toLowerCase(Locale.ROOT)
                                                      .replaceAll("[^\\w -]", "")
                                                      .strip()
                                                      .replace(' ', '-')))
                                  .as("%s in %s", link.group(), page)
                                  .contains(link.group(2));
                            }
                          }));
    }
  }

  @ParameterizedTest
  @ValueSource(strings = {"source", "sink"})
  void eachPluginIsAConfluentComponentArchive(String kind) throws IOException {
    Path archive = Disk.list(Disk.list(folder).get(1).resolve("connector-" + kind)).get(0);
    String top = archive.getFileName().toString().replace(".zip", "/");
    try (ZipFile zip = new ZipFile(archive.toFile())) {
      Map<String, Object> manifest =
          JSON.std.mapFrom(zip.getInputStream(zip.getEntry(top + "manifest.json")));
      assertThat(
              ((Map<?, ?>) manifest.get("owner")).get("username")
                  + "-"
                  + manifest.get("name")
                  + "-"
                  + manifest.get("version")
                  + "/")
          .isEqualTo(top);
      assertThat(manifest).containsEntry("component_types", List.of(kind));
      assertThat(zip.stream().map(ZipEntry::getName))
          .contains(
              top + "doc/LICENSE",
              top + "etc/" + kind + ".json",
              top + "lib/" + top.replace("/", ".jar"))
          .noneMatch(name -> name.matches(".*/(kafka-clients|connect-api|slf4j-api)-.*"));
    }
  }
}
