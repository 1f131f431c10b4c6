package io.lockstep.rig;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.embedded.Disk;
import io.lockstep.embedded.Installation;
import java.io.IOException;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.regex.Pattern;

/** A page of the manual, whose commands are run as it spells them. */
public final class Runbook {
  private final String page;
  private final Path folder;
  private final Map<String, String> environment = new HashMap<>();

  /**
   * The commands run in the folder, under {@code LANG=C}, and find the built command there. A file
   * {@code password} in it gives PGPASSWORD.
   */
  public Runbook(String name, Path folder, Map<String, String> variables) throws Exception {
    this.page = Disk.read(Installation.resolve("docs/" + name));
    this.folder = folder;
    Disk.unzip(
        Disk.list(Installation.resolve("cli/target")).stream()
            .filter(file -> file.toString().endsWith(".zip"))
            .findAny()
            .orElseThrow(),
        folder.resolve("opt"));
    Path home = Disk.list(folder.resolve("opt")).get(0);
    assertThat(home.resolve("lockstep").toFile().setExecutable(true)).isTrue();
    environment.putAll(variables);
    environment.put("PATH", home + ":" + Programs.bin(18) + ":" + System.getenv("PATH"));
    environment.put("LC_ALL", "C");
    environment.put("JDK_JAVA_OPTIONS", "-XX:TieredStopAtLevel=1");
  }

  /** The first block of code that has a text in it. */
  public static String block(String name, String text) {
    return blockIn(Disk.read(Installation.resolve("docs/" + name)), text);
  }

  private static String blockIn(String page, String text) {
    return Pattern.compile("(?s)```\\w+\\n(.*?)```")
        .matcher(page)
        .results()
        .map(block -> block.group(1))
        .filter(block -> block.contains(text))
        .findFirst()
        .orElseThrow();
  }

  /** Runs the block that has a text in it. */
  public String run(String text, int exitCode) throws Exception {
    return shell(blockIn(page, text), exitCode);
  }

  public String shell(String script, int exitCode) throws Exception {
    try (Command command = start(script)) {
      return command.finish(exitCode);
    }
  }

  public Command start(String script) throws IOException {
    return new Command(
        new ProcessBuilder(
                "sh",
                "-ec",
                "[ ! -f password ] || export PGPASSWORD=\"$(cat password)\"\n" + script)
            .directory(folder.toFile()),
        environment,
        "");
  }
}
