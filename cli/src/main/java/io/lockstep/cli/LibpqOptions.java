package io.lockstep.cli;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.jdbc.PostgresUrl;
import io.lockstep.protocol.SettingNames;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import picocli.CommandLine;

/** Turns libpq's connection options and variables into PgJDBC's. Each is obeyed or refused. */
final class LibpqOptions {
  /**
   * One of libpq's options.
   *
   * @param driver PgJDBC's name for it, or empty if PgJDBC lacks the option
   * @param harmless if PgJDBC lacks the option, a pattern of the values that are safe to ignore
   */
  private record Option(String name, String variable, String driver, String harmless) {}

  private static final List<Option> OPTIONS =
      List.of(
          renamed("application_name", "PGAPPNAME", "ApplicationName"),
          renamed("channel_binding", "PGCHANNELBINDING", "channelBinding"),
          renamed("connect_timeout", "PGCONNECT_TIMEOUT", "connectTimeout"),
          renamed("gssencmode", "PGGSSENCMODE", "gssEncMode"),
          renamed("krbsrvname", "PGKRBSRVNAME", "kerberosServerName"),
          renamed("options", "PGOPTIONS", "options"),
          renamed("require_auth", "PGREQUIREAUTH", "requireAuth"),
          renamed("sslcert", "PGSSLCERT", "sslcert"),
          renamed("sslkey", "PGSSLKEY", "sslkey"),
          renamed("sslmode", "PGSSLMODE", "sslmode"),
          renamed("sslnegotiation", "PGSSLNEGOTIATION", "sslNegotiation"),
          renamed("sslrootcert", "PGSSLROOTCERT", "sslrootcert"),
          renamed("target_session_attrs", "PGTARGETSESSIONATTRS", "targetServerType"),
          renamed("gsslib", "PGGSSLIB", "gsslib"),
          lacking("client_encoding", "PGCLIENTENCODING", "(?i)utf-?8|auto"),
          lacking("fallback_application_name", "", ".*"),
          lacking("gssdelegation", "PGGSSDELEGATION", "0"),
          lacking("hostaddr", "PGHOSTADDR", ""),
          lacking("keepalives", "", "1"),
          lacking("keepalives_count", "", "0"),
          lacking("keepalives_idle", "", "0"),
          lacking("keepalives_interval", "", "0"),
          lacking("load_balance_hosts", "PGLOADBALANCEHOSTS", "disable"),
          lacking("max_protocol_version", "PGMAXPROTOCOLVERSION", "3\\.[02]|latest"),
          lacking("min_protocol_version", "PGMINPROTOCOLVERSION", "3\\.0"),
          lacking("passfile", "", ""),
          lacking("replication", "", "(?i)0|false|off|no"),
          lacking("requirepeer", "PGREQUIREPEER", ""),
          lacking("requiressl", "PGREQUIRESSL", "0"),
          lacking("ssl_max_protocol_version", "PGSSLMAXPROTOCOLVERSION", "(?i)TLSv1\\.3"),
          lacking("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", "(?i)TLSv1(\\.[12])?"),
          lacking("sslcertmode", "PGSSLCERTMODE", "allow"),
          lacking("sslcompression", "PGSSLCOMPRESSION", "0"),
          lacking("sslcrl", "PGSSLCRL", ""),
          lacking("sslcrldir", "PGSSLCRLDIR", ""),
          lacking("sslsni", "PGSSLSNI", "1"),
          lacking("tcp_user_timeout", "", "0"));

  private static final Map<String, String> SERVER_TYPES =
      Map.of(
          "read-write",
          "primary",
          "read-only",
          "secondary",
          "standby",
          "secondary",
          "prefer-standby",
          "preferSecondary");

  private LibpqOptions() {}

  private static Option renamed(String name, String variable, String driver) {
    return new Option(name, variable, driver, "");
  }

  private static Option lacking(String name, String variable, String harmless) {
    return new Option(name, variable, "", harmless);
  }

  /** Translates a URL's libpq or PgJDBC options to PgJDBC's. They override the PG* variables. */
  static Map<String, String> translate(Map<String, String> given, Map<String, String> environment) {
    Map<String, String> options = new TreeMap<>(given);
    for (Option option : OPTIONS) {
      String inUrl = options.remove(option.name());
      String value = requireNonNullElse(inUrl, environment.getOrDefault(option.variable(), ""));
      if (value.isEmpty() || value.matches(option.harmless())) {
        continue;
      }
      if (option.driver().isEmpty()) {
        throw new CommandLine.TypeConversionException(
            "Lockstep cannot obey "
                + (inUrl == null
                    ? option.variable() + ". Unset it"
                    : "the URL's " + option.name() + ". Remove it")
                + ", and give what it stands for in another way");
      }
      // PgJDBC's ssl=true asks for verify-full, which a variable does not weaken.
      if (inUrl != null || !(option.name().equals("sslmode") && options.containsKey("ssl"))) {
        options.putIfAbsent(option.driver(), value);
      }
    }
    requireKnown(options.keySet());
    options.computeIfPresent(
        "targetServerType", (key, value) -> SERVER_TYPES.getOrDefault(value, value));
    verifyAsLibpq(options, environment);
    return options;
  }

  private static void requireKnown(Set<String> options) {
    List<String> known =
        Stream.concat(OPTIONS.stream().map(Option::name), PostgresUrl.driverOptions().stream())
            .toList();
    for (String option : options) {
      if (!known.contains(option)) {
        throw new CommandLine.TypeConversionException(
            "there is no connection option '"
                + option
                + "'. The nearest is "
                + SettingNames.nearest(option, known));
      }
    }
  }

  /**
   * Verifies certificates as libpq does: sslmode=require becomes verify-ca if a root certificate
   * exists, and sslrootcert=system means the JVM's trust store.
   */
  private static void verifyAsLibpq(Map<String, String> options, Map<String, String> environment) {
    Path usual =
        Path.of(
            environment.getOrDefault("HOME", System.getProperty("user.home")),
            ".postgresql",
            "root.crt");
    String root = options.getOrDefault("sslrootcert", usual.toString());
    if (root.equals("system")) {
      if (!options.computeIfAbsent("sslmode", unused -> "verify-full").equals("verify-full")) {
        throw new CommandLine.TypeConversionException(
            "sslrootcert=system needs sslmode=verify-full");
      }
      options.remove("sslrootcert");
      options.put("sslfactory", "org.postgresql.ssl.DefaultJavaSSLFactory");
    } else if (Files.exists(Path.of(root))) {
      options.replace("sslmode", "require", "verify-ca");
    }
    // Make paths absolute: the Connect worker of "lockstep run" has another working directory.
    List.of("sslrootcert", "sslcert", "sslkey")
        .forEach(
            file ->
                options.computeIfPresent(
                    file,
                    (key, path) ->
                        Files.exists(Path.of(path))
                            ? Path.of(path).toAbsolutePath().toString()
                            : path));
  }
}
