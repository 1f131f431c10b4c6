package io.lockstep.cli;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.cli.terminal.Terminal;
import java.io.IOException;
import java.util.Collection;
import java.util.Map;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** The option that chooses between text for people and JSON for programs. */
final class Output {
  @CommandLine.Option(
      names = "--json",
      description = "Print the result as JSON. Progress and questions go to standard error.")
  boolean json;

  private @Nullable Terminal terminal;

  Terminal terminal() {
    if (terminal == null) {
      terminal = new Terminal(json ? System.err : System.out);
    }
    return terminal;
  }

  void say(String line) {
    terminal().say(line);
  }

  /** Prints a result, in one of its two forms. */
  void result(Map<String, ?> data, Collection<String> lines) throws IOException {
    terminal().endLine();
    if (json) {
      System.out.println(
          JSON.std.with(JSON.Feature.WRITE_NULL_PROPERTIES).asString(new TreeMap<>(data)));
    } else {
      lines.forEach(this::say);
    }
  }
}
