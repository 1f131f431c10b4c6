package io.lockstep.postgres.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Long fixed SQL, which is kept in resources. */
public final class SqlFile {
  private static final Pattern PLACEHOLDER = Pattern.compile("\\$\\{(\\w+)}");

  private SqlFile() {}

  /** Reads a file beside a class, without its last newline. */
  public static String read(Class<?> beside, String name) {
    try (InputStream file = requireNonNull(beside.getResourceAsStream(name), name)) {
      return new String(file.readAllBytes(), UTF_8).lines().collect(joining("\n"));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /**
   * Replaces each {@code ${name}}. What it puts in is not searched again, so it may have users'
   * names.
   */
  public static String fill(String sql, Map<String, String> values) {
    return PLACEHOLDER
        .matcher(sql)
        .replaceAll(name -> Matcher.quoteReplacement(requireNonNull(values.get(name.group(1)))));
  }
}
