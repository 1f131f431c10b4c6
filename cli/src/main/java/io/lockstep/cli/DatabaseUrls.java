package io.lockstep.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.PostgresUrl;
import java.net.URLDecoder;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.Driver;
import org.postgresql.PGProperty;
import picocli.CommandLine;

/** Reads a database's URL, as psql or as JDBC writes it. */
final class DatabaseUrls {
  private static final Pattern BAD_ESCAPE = Pattern.compile("%(?!\\p{XDigit}{2})");

  private DatabaseUrls() {}

  static ConnectionInfo parse(String url) {
    return parse(url, System.getenv());
  }

  /** A password comes from the URL, or else from PGPASSWORD, or else from the password file. */
  static ConnectionInfo parse(String url, Map<String, String> environment) {
    PostgresUrl parts = PostgresUrl.parse(url).orElse(null);
    String hosts = parts == null ? null : parts.hosts();
    if (parts == null || hosts == null || hosts.contains(",")) {
      throw new CommandLine.TypeConversionException(
          "write the URL as postgresql://user@host:5432/database or jdbc:postgresql://host:5432/database?user=name, with one host");
    }
    String[] path = parts.rest().split("\\?", 2);
    if (path[0].contains("@")
        || BAD_ESCAPE.matcher(url).find()
        || !hosts.matches("(\\[.*]|[^:]*)(:\\d*)?")) {
      throw new CommandLine.TypeConversionException(
          "percent-encode any '%', '/' or '?' in the password, or put it in PGPASSWORD");
    }
    UnaryOperator<String> decode =
        text -> URLDecoder.decode(!parts.jdbc() ? text.replace("+", "%2B") : text, UTF_8);
    Map<String, String> options = new TreeMap<>();
    for (String option : (path.length > 1 ? path[1] : "").split("&", -1)) {
      String[] pair = option.split("=", 2);
      if (pair.length == 2) {
        options.put(decode.apply(pair[0]), decode.apply(pair[1]));
      } else if (option.equals("ssl")) {
        options.put(option, "true");
      } else if (!option.isEmpty()) {
        throw new CommandLine.TypeConversionException(
            "write each option after '?' as name=value, with '&' between them");
      }
    }
    String user =
        first(
                options.remove("user"),
                decoded(parts.user(), decode),
                environment.get("PGUSER"),
                System.getProperty("user.name"))
            .orElseThrow();
    String name =
        first(options.remove("dbname"), decode.apply(path[0]), environment.get("PGDATABASE"), user)
            .orElseThrow();
    Matcher address = Pattern.compile("(.*?)(?::(\\d{1,5}))?").matcher(hosts);
    String host =
        first(
                options.remove("host"),
                address.matches() ? address.group(1) : null,
                environment.get("PGHOST"),
                "localhost")
            .orElseThrow();
    int port =
        Integer.parseInt(
            first(options.remove("port"), address.group(2), environment.get("PGPORT"), "5432")
                .orElseThrow());
    Optional<String> password =
        first(
            options.remove("password"),
            decoded(parts.password(), decode),
            environment.get("PGPASSWORD"));
    ConnectionInfo database =
        new ConnectionInfo(
            host, port, name, user, null, LibpqOptions.translate(options, environment));
    return database.as(user, password.orElseGet(() -> fromPasswordFile(database)));
  }

  private static @Nullable String fromPasswordFile(ConnectionInfo database) {
    Properties given = new Properties();
    PGProperty.USER.set(given, database.user());
    Properties resolved = Driver.parseURL(database.jdbcUrl(), given);
    return resolved == null ? null : PGProperty.PASSWORD.getOrNull(resolved);
  }

  private static @Nullable String decoded(@Nullable String text, UnaryOperator<String> decode) {
    return text == null ? null : decode.apply(text);
  }

  private static Optional<String> first(@Nullable String... candidates) {
    return Arrays.stream(candidates).filter(each -> each != null && !each.isEmpty()).findFirst();
  }
}
