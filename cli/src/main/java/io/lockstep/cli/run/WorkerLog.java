package io.lockstep.cli.run;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Follows the worker's log for what an operator wants to see: DDL and reloads. */
public final class WorkerLog {
  /** A line of a class that logs those. The first schema's many statements are left out. */
  private static final Pattern EVENT =
      Pattern.compile(
          "\\S+ \\S+ \\[.*?] \\w+ io\\.lockstep\\.\\S+\\.(?:Ddl|DdlSession|TableReloader|CapturedTables) - (?!For the initial load)(?:For (.*?): )?(.*)");

  private final Path file;
  private long position;

  /** Starts at the log's end. */
  public WorkerLog(Path file) {
    this.file = file;
    this.position = file.toFile().length();
  }

  /** The events in the whole lines that were written since the last call. */
  List<String> read() throws IOException {
    try (InputStream in = Files.newInputStream(file)) {
      position = Files.size(file) < position ? 0 : position;
      in.skipNBytes(position);
      String text = new String(in.readAllBytes(), ISO_8859_1);
      byte[] lines = text.substring(0, text.lastIndexOf('\n') + 1).getBytes(ISO_8859_1);
      position += lines.length;
      return new String(lines, UTF_8)
          .lines()
          .map(EVENT::matcher)
          .filter(Matcher::matches)
          .map(event -> event.group(2) + (event.group(1) == null ? "" : "  -- " + event.group(1)))
          .toList();
    }
  }
}
