package io.lockstep.sink.multimaster;

import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.sink.apply.StatementPipeline;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.Collection;
import java.util.Set;

/**
 * Retries work under a savepoint with a short {@code lock_timeout}, releasing its locks after each
 * timeout. So in a deadlock the sink gives way, and not an application.
 */
final class LockRetry {
  private static final int ATTEMPTS = 14;

  /**
   * The first attempt's wait for a lock. It grows, but stays under a quarter of deadlock_timeout.
   */
  private static final int TIMEOUT_MILLIS = 50;

  /** Every so many attempts lock the whole tables, so that hot rows cannot starve the sink. */
  private static final int TABLE_LOCK_EVERY = 5;

  private static final Set<String> LOCK_ERRORS = Set.of(SqlErrors.LOCK_TIMEOUT, SqlErrors.DEADLOCK);

  private static final String TIMEOUT =
      "SELECT set_config('lock_timeout', greatest(1, least(?, extract(epoch FROM current_setting('deadlock_timeout')::interval) * 250))::int::text, true)";

  /** Work that may be undone and run again. */
  interface Attempt<T> {
    T run() throws SQLException;
  }

  private LockRetry() {}

  /**
   * Runs work on these tables, named as SQL, until it gets its locks. If it throws, the savepoint
   * {@code attempt} still stands.
   */
  static <T> T untilLocked(StatementPipeline statements, Collection<String> tables, Attempt<T> work)
      throws SQLException {
    statements.add("SAVEPOINT attempt");
    for (int attempt = 1; ; attempt++) {
      try {
        statements.add(TIMEOUT, TIMEOUT_MILLIS * attempt);
        if (attempt % TABLE_LOCK_EVERY == 0) {
          statements.add("LOCK " + String.join(", ", tables) + " IN EXCLUSIVE MODE");
        }
        statements.send();
        T result = work.run();
        statements.add("SET LOCAL lock_timeout = 0; RELEASE attempt");
        statements.send();
        return result;
      } catch (SQLException e) {
        if (attempt == ATTEMPTS
            || !(e instanceof SQLTransientException || LOCK_ERRORS.contains(SqlErrors.state(e)))) {
          throw e;
        }
        statements.add("ROLLBACK TO attempt");
      }
    }
  }
}
