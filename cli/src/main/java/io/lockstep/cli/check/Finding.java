package io.lockstep.cli.check;

/**
 * Something that would go wrong.
 *
 * @param stops whether it would stop the stream or harm the source, rather than only deserve a look
 * @param where the source, the target, Connect or Kafka
 * @param sql the SQL that fixes it there, or empty
 */
public record Finding(boolean stops, String where, String message, String sql) {
  /** Follows advice whose SQL is ALTER SYSTEM. */
  static final String MANAGED =
      " A managed service refuses this SQL: set the parameter in its console.";

  static Finding problem(String where, String message, String sql) {
    return new Finding(true, where, message, sql);
  }

  static Finding warning(String where, String message, String sql) {
    return new Finding(false, where, message, sql);
  }
}
