package io.lockstep.postgres.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLEncoder;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGProperty;

/**
 * The parts of a URL as psql or JDBC writes it, still percent-encoded. A part that is absent is
 * null.
 *
 * @param jdbc whether it began with {@code jdbc:}
 * @param hosts the hosts and ports
 * @param rest the database's name, and any options after a question mark
 */
public record PostgresUrl(
    boolean jdbc,
    @Nullable String user,
    @Nullable String password,
    @Nullable String hosts,
    String rest) {
  private static final Pattern FORM =
      Pattern.compile(
          "(?i)(jdbc:)?postgres(?:ql)?:(?://(?:([^:@/?]*)(?::([^/?]*))?@)?([^/?]*)/?)?(.*)");

  public static Optional<PostgresUrl> parse(String text) {
    return Optional.of(FORM.matcher(text.strip()))
        .filter(Matcher::matches)
        .map(
            url ->
                new PostgresUrl(
                    url.group(1) != null, url.group(2), url.group(3), url.group(4), url.group(5)));
  }

  /** PgJDBC's URL for a database. */
  public static String of(String host, String port, String database) {
    return "jdbc:postgresql://"
        + (host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host)
        + ":"
        + port
        + "/"
        + URLEncoder.encode(database, UTF_8);
  }

  /** The names of PgJDBC's options. It silently ignores any other. */
  public static List<String> driverOptions() {
    return Arrays.stream(PGProperty.values()).map(PGProperty::getName).toList();
  }

  /** Hides the password. */
  @Override
  public String toString() {
    return "postgresql://" + hosts;
  }
}
