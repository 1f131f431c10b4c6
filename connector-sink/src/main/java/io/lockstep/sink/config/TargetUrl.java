package io.lockstep.sink.config;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.net.URLDecoder;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.Driver;

/** A URL as PgJDBC takes it, and the credentials that were written before its host. */
public record TargetUrl(String jdbc, @Nullable String user, @Nullable String password) {
  private static final Pattern FORM =
      Pattern.compile(
          "(?i:jdbc:)?(?i:postgres(?:ql)?):(?://(?:([^:@/?]*)(?::([^/?]*))?@)?([^/?]*)/?)?(.*)");

  static TargetUrl parse(String text) {
    Matcher parts = FORM.matcher(text.strip());
    if (parts.matches()) {
      String jdbc =
          "jdbc:postgresql://"
              + requireNonNullElse(parts.group(3), "localhost")
              + "/"
              + parts.group(4);
      if (Driver.parseURL(jdbc, null) != null) {
        return new TargetUrl(jdbc, decoded(parts.group(1)), decoded(parts.group(2)));
      }
    }
    throw new IllegalArgumentException(
        "This is not a PostgreSQL URL. Write it as jdbc:postgresql://host:5432/database.");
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
