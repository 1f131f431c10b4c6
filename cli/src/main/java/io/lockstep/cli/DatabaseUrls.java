package io.lockstep.cli;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.PostgresUrl;
import java.net.URLDecoder;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.postgresql.Driver;
import org.postgresql.PGProperty;
import org.postgresql.jdbcurlresolver.PgServiceConfParser;
import picocli.CommandLine;

/** Reads how to reach a database: a URL as psql or JDBC writes it, or libpq's key=value string. */
final class DatabaseUrls {
  private static final Pattern KEYWORD =
      Pattern.compile(
          "\\G\\s*(\\w+)\\s*=\\s*(?:'((?:[^'\\\\]|\\\\.)*+)'|((?:[^\\s'\\\\]|\\\\.)(?:[^\\s\\\\]|\\\\.)*+|$))\\s*");
  private static final Pattern ADDRESS = Pattern.compile("(\\[.*]|[^:]*)(?::(\\d{0,5}))?");

  /** PgJDBC's names for what it reads from a service file under libpq's. */
  private static final Map<String, String> SERVICE_KEYS =
      Map.of("PGHOST", "host", "PGPORT", "port", "PGDBNAME", "dbname");

  private static final Pattern BAD_ESCAPE = Pattern.compile("%(?!\\p{XDigit}{2})");

  private DatabaseUrls() {}

  static ConnectionInfo parse(String url) {
    return parse(url, System.getenv());
  }

  /**
   * As in libpq, what the text leaves out comes from its service, and then from the environment.
   */
  static ConnectionInfo parse(String text, Map<String, String> environment) {
    Map<String, String> options =
        PostgresUrl.parse(text).map(url -> ofUrl(url, text)).orElseGet(() -> ofKeywords(text));
    options.values().removeIf(String::isEmpty);
    first(options.remove("service"), environment.get("PGSERVICE"))
        .ifPresent(service -> ofService(service).forEach(options::putIfAbsent));
    String user =
        first(options.remove("user"), environment.get("PGUSER"), System.getProperty("user.name"))
            .orElseThrow();
    String name =
        first(options.remove("dbname"), environment.get("PGDATABASE"), user).orElseThrow();
    String[] hosts =
        first(options.remove("host"), environment.get("PGHOST"), "localhost")
            .orElseThrow()
            .split(",", -1);
    String[] ports =
        first(options.remove("port"), environment.get("PGPORT"), "5432")
            .orElseThrow()
            .split(",", -1);
    if ((ports.length != 1 && ports.length != hosts.length)
        || !Stream.of(ports).allMatch(port -> port.strip().matches("\\d{0,5}"))) {
      throw new CommandLine.TypeConversionException("give one port number, or one for each host");
    } else if (Stream.of(hosts).anyMatch(host -> host.matches("\\s*[/@].*"))) {
      throw new CommandLine.TypeConversionException(
          "Lockstep cannot use a Unix socket. Give a host name, such as localhost");
    }
    StringBuilder address = new StringBuilder();
    String port = "";
    for (int i = 0; i < hosts.length; i++) {
      String host = first(hosts[i].strip(), "localhost").orElseThrow();
      address
          .append(i == 0 ? "" : ":" + port + ",")
          .append(host.matches("[^\\[].*:.*|:.*") ? "[" + host + "]" : host);
      port = first(ports[i % ports.length].strip(), "5432").orElseThrow();
    }
    Optional<String> password = first(options.remove("password"), environment.get("PGPASSWORD"));
    ConnectionInfo database =
        new ConnectionInfo(
            address.toString(),
            Integer.parseInt(port),
            name,
            user,
            null,
            LibpqOptions.translate(options, environment));
    return database.as(user, password.orElseGet(() -> fromPasswordFile(database)));
  }

  private static Map<String, String> ofKeywords(String text) {
    Map<String, String> options = new TreeMap<>();
    int end = 0;
    for (Matcher pair = KEYWORD.matcher(text); pair.find(); end = pair.end()) {
      options.put(
          pair.group(1),
          requireNonNullElse(pair.group(2), pair.group(3)).replaceAll("\\\\(.)", "$1"));
    }
    if (end == 0 || end < text.length()) {
      throw new CommandLine.TypeConversionException(
          "write it as postgresql://user@host:5432/database, jdbc:postgresql://host:5432/database?user=name or 'host=db user=name dbname=app'");
    }
    return options;
  }

  private static Map<String, String> ofService(String service) {
    Properties found = PgServiceConfParser.getServiceProperties(service);
    if (found == null) {
      throw new CommandLine.TypeConversionException(
          "service '"
              + service
              + "' is in neither PGSERVICEFILE nor ~/.pg_service.conf, or has an option that PgJDBC does not read there. Move such options to the connection string");
    }
    return found.stringPropertyNames().stream()
        .collect(Collectors.toMap(key -> SERVICE_KEYS.getOrDefault(key, key), found::getProperty));
  }

  private static Map<String, String> ofUrl(PostgresUrl url, String text) {
    String[] path = url.rest().split("\\?", 2);
    List<Matcher> addresses =
        Stream.of(requireNonNullElse(url.hosts(), "").split(",", -1))
            .map(ADDRESS::matcher)
            .toList();
    if (path[0].contains("@")
        || BAD_ESCAPE.matcher(text).find()
        || !addresses.stream().allMatch(Matcher::matches)) {
      throw new CommandLine.TypeConversionException(
          "percent-encode any '%', '/' or '?' in the password, or put it in PGPASSWORD");
    }
    UnaryOperator<String> decode =
        part -> URLDecoder.decode(!url.jdbc() ? part.replace("+", "%2B") : part, UTF_8);
    Map<String, String> options = new TreeMap<>();
    options.put(
        "host",
        addresses.stream().map(address -> decode.apply(address.group(1))).collect(joining(",")));
    options.put(
        "port",
        addresses.stream()
            .map(address -> requireNonNullElse(address.group(2), ""))
            .collect(joining(","))
            .replaceFirst("^,+$", ""));
    options.put("dbname", decode.apply(path[0]));
    options.put("user", decode.apply(requireNonNullElse(url.user(), "")));
    options.put("password", decode.apply(requireNonNullElse(url.password(), "")));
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
    return options;
  }

  private static @Nullable String fromPasswordFile(ConnectionInfo database) {
    Properties given = new Properties();
    PGProperty.USER.set(given, database.user());
    Properties resolved = Driver.parseURL(database.jdbcUrl(), given);
    return resolved == null ? null : PGProperty.PASSWORD.getOrNull(resolved);
  }

  private static Optional<String> first(@Nullable String... candidates) {
    return Arrays.stream(candidates).filter(each -> each != null && !each.isEmpty()).findFirst();
  }
}
