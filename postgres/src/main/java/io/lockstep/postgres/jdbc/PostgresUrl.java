package io.lockstep.postgres.jdbc;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.net.URLEncoder;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;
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

  /**
   * PgJDBC's URL for a database. {@code hosts} has commas between several, and {@code port} is for
   * those that have none of their own.
   */
  public static String of(String hosts, String port, String database) {
    return Stream.of(hosts.split(",", -1))
            .map(String::strip)
            .map(
                host ->
                    host.matches("(\\[.*]|[^:]*):\\d+")
                        ? host
                        : (host.contains(":") && !host.startsWith("[") ? "[" + host + "]" : host)
                            + ":"
                            + port)
            .collect(joining(",", "jdbc:postgresql://", "/"))
        + URLEncoder.encode(database, UTF_8);
  }

  static boolean hasSeveralHosts(String url) {
    return parse(url).map(PostgresUrl::hosts).filter(hosts -> hosts.contains(",")).isPresent();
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
