package io.lockstep.postgres.jdbc;

import static java.util.Objects.requireNonNullElse;

import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.Set;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/**
 * What PostgreSQL's errors mean. An exception that our own code raises has no SQLSTATE: it is one
 * of JDBC's {@link SQLTransientException}s.
 */
public final class SqlErrors {
  /** The part of a connection's settings that an error is about. */
  public enum Culprit {
    PASSWORD,
    ROLE,
    DATABASE,
    ADDRESS
  }

  // The functions of the schema lockstep raise these four.
  private static final String OUT_OF_TURN = "LS001";
  public static final String TOO_FEW_ROWS = "LS002";
  public static final String TAKEN_OVER = "LS003";
  public static final String TOO_MANY_ROWS = "LS004";
  public static final String UNIQUE_VIOLATION = "23505";
  public static final String CHECK_VIOLATION = "23514";
  public static final String NOT_NULL_VIOLATION = "23502";
  public static final String DEADLOCK = "40P01";
  public static final String LOCK_TIMEOUT = "55P03";

  public static final String NOT_PERMITTED = "42501";
  public static final String TOO_MANY_CONNECTIONS = "53300";

  /** Lost connections, rollbacks, exhausted resources, lock timeouts, shutdowns and I/O errors. */
  private static final Pattern TRANSIENT = Pattern.compile("|(08|40|53|57|58).*|55P03");

  /** A read-only server, a session timeout, and a batch whose predecessor did not commit. */
  private static final Set<String> TRANSIENT_ON_TARGET =
      Set.of("25006", "25P03", "25P04", OUT_OF_TURN);

  /**
   * Transient on the source: a slot that is in use or already exists. The driver reports 55000 when
   * a connection closes under a COPY; so does the server for a lost slot, which the next attempt
   * explains.
   */
  private static final Set<String> TRANSIENT_ON_SOURCE = Set.of("55006", "42710", "55000");

  private SqlErrors() {}

  /** The error's SQLSTATE, or an empty text if it has none. */
  public static String state(SQLException e) {
    return requireNonNullElse(e.getSQLState(), "");
  }

  /** What the server said, unless the error is the driver's own. */
  public static @Nullable ServerErrorMessage server(SQLException e) {
    return e instanceof PSQLException driver ? driver.getServerErrorMessage() : null;
  }

  /** Whether the same work on the target may succeed later, with nobody's help. */
  public static boolean isTransient(SQLException e) {
    return isTransient(e, TRANSIENT_ON_TARGET);
  }

  private static boolean isTransient(SQLException e, Set<String> more) {
    return (TRANSIENT.matcher(state(e)).matches() || more.contains(state(e))) && !isOutOfLocks(e);
  }

  public static boolean isTransientOnSource(SQLException e) {
    return isTransient(e, TRANSIENT_ON_SOURCE);
  }

  /** Which setting made a connection fail. */
  public static Culprit culprit(SQLException e) {
    return switch (state(e)) {
      case "28P01", "08004" -> Culprit.PASSWORD;
      case "28000", NOT_PERMITTED -> Culprit.ROLE;
      case "3D000" -> Culprit.DATABASE;
      default -> Culprit.ADDRESS;
    };
  }

  /**
   * Whether a transaction has filled the server's lock table. A retry would do so again, and fail
   * the application's statements meanwhile.
   */
  public static boolean isOutOfLocks(SQLException e) {
    ServerErrorMessage server = server(e);
    return requireNonNullElse(server == null ? e.getMessage() : server.getHint(), "")
        .contains("max_locks_per_transaction");
  }

  /**
   * The error for a log or a status. It leaves out the detail, and the input that the server
   * quotes.
   */
  public static String describe(SQLException e) {
    ServerErrorMessage server = server(e);
    String message =
        requireNonNullElse(server == null ? e.getMessage() : server.getMessage(), "no message");
    if (server != null && (state(e).startsWith("22") || state(e).equals("42601"))) {
      message = message.replaceFirst("(?s)\".*\"", "\"...\"");
    }
    return message + stateSuffix(e);
  }

  /** The SQLSTATE in parentheses, to follow a message, if the error has one. */
  public static String stateSuffix(SQLException e) {
    return state(e).isEmpty() ? "" : " (SQLSTATE " + state(e) + ")";
  }
}
