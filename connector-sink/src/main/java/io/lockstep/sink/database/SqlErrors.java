package io.lockstep.sink.database;

import static java.util.Objects.requireNonNullElse;

import java.sql.SQLException;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/** What the target's errors mean. */
public final class SqlErrors {
  /** The predecessor did not commit, or the task was fenced. */
  public static final String OUT_OF_TURN = "LS001";

  public static final String TOO_FEW_ROWS = "LS002";
  public static final String TAKEN_OVER = "LS003";
  public static final String TOO_MANY_ROWS = "LS004";
  public static final String UNIQUE_VIOLATION = "23505";
  public static final String CHECK_VIOLATION = "23514";
  public static final String NOT_NULL_VIOLATION = "23502";
  public static final String DEADLOCK = "40P01";
  public static final String LOCK_TIMEOUT = "55P03";

  /**
   * Something that another connector or an operator is about to create is not there. The message
   * names it.
   */
  public static final String NOT_YET = "57LS0";

  public static final String NOT_PERMITTED = "42501";

  /**
   * Connections, rollbacks, resources, lock waits, shutdowns, I/O, and a server that is read-only.
   */
  private static final List<String> PASSING =
      List.of("08", "40", "53", LOCK_TIMEOUT, "57", "58", "25006", "25P03", "25P04", OUT_OF_TURN);

  private SqlErrors() {}

  public static String state(SQLException e) {
    return requireNonNullElse(e.getSQLState(), "08000");
  }

  /** What the server said, unless the error is the driver's own. */
  public static @Nullable ServerErrorMessage server(SQLException e) {
    return e instanceof PSQLException driver ? driver.getServerErrorMessage() : null;
  }

  /** Whether the same work may succeed later, with nobody's help. */
  public static boolean mayPass(SQLException e) {
    return PASSING.stream().anyMatch(state(e)::startsWith) && !isOutOfLocks(e);
  }

  /** What to do if an error that may pass does not. */
  public static String remedy(SQLException e) {
    return switch (state(e)) {
      case "53100" -> "Make room on the target's disk.";
      case "53300" ->
          "Lower apply.workers, or raise the connection limit of the role, the database or the server.";
      case "25006" -> "Make the target writable, or point connection.url at its primary.";
      default -> "If that lasts, check the target and its log.";
    };
  }

  /** One transaction has touched more tables than the server can lock, and would again. */
  public static boolean isOutOfLocks(SQLException e) {
    ServerErrorMessage server = server(e);
    return server != null
        && requireNonNullElse(server.getHint(), "").contains("max_locks_per_transaction");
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
    return message + " (SQLSTATE " + state(e) + ")";
  }
}
