package io.lockstep.sink.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.postgres.jdbc.PostgresUrl;
import io.lockstep.protocol.SettingNames;
import java.net.URLDecoder;
import java.util.List;
import java.util.Properties;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.postgresql.Driver;
import org.postgresql.PGProperty;

/** A URL as PgJDBC takes it, and the credentials that were written before its host. */
public record TargetUrl(String jdbc, @Nullable String user, @Nullable String password) {

  static TargetUrl parse(String text) {
    PostgresUrl url = PostgresUrl.parse(text).orElse(null);
    if (url != null) {
      String jdbc =
          "jdbc:postgresql://" + requireNonNullElse(url.hosts(), "localhost") + "/" + url.rest();
      Properties options = Driver.parseURL(jdbc, null);
      if (options != null) {
        requireKnown(options);
        return new TargetUrl(jdbc, decoded(url.user()), decoded(url.password()));
      }
    }
    throw new IllegalArgumentException(
        "This is not a PostgreSQL URL. Write it as jdbc:postgresql://host:5432/database.");
  }

  /** Rejects options that PgJDBC would silently ignore, such as libpq's {@code channel_binding}. */
  private static void requireKnown(Properties options) {
    List<String> known = PostgresUrl.driverOptions();
    // A class of the user's may have options of its own.
    boolean plugged =
        Stream.of(PGProperty.SOCKET_FACTORY, PGProperty.AUTHENTICATION_PLUGIN_CLASS_NAME)
            .anyMatch(plugin -> plugin.isPresent(options));
    for (String option : options.stringPropertyNames()) {
      if (!plugged && !known.contains(option)) {
        throw new IllegalArgumentException(
            "PgJDBC has no option '%s'. The nearest is %s. Correct it, or remove it."
                .formatted(option, SettingNames.nearest(option, known)));
      }
    }
  }

  private static @Nullable String decoded(@Nullable String part) {
    return part == null ? null : URLDecoder.decode(part.replace("+", "%2B"), UTF_8);
  }

  /** The URL without its options, which may hold a password. */
  @Override
  public String toString() {
    return jdbc.replaceFirst("\\?.*", "");
  }
}
