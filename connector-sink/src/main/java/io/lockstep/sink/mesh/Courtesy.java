package io.lockstep.sink.mesh;

import io.lockstep.sink.apply.Flight;
import io.lockstep.sink.database.SqlErrors;
import java.sql.SQLException;
import java.util.Collection;
import java.util.Set;

/**
 * Takes locks beside applications. It waits only briefly for one, and then lets go of all that it
 * has. That makes the sink, and not an application, the one to give way in a deadlock.
 */
final class Courtesy {
  private static final int ATTEMPTS = 14;

  /**
   * The first attempt's wait for a lock. It grows, but stays under a quarter of deadlock_timeout.
   */
  private static final int PATIENCE_MILLIS = 50;

  /** Every so many attempts it waits for a table's writers to end, which hot rows cannot starve. */
  private static final int TABLE_LOCK_EVERY = 5;

  private static final String PATIENCE =
      "SELECT set_config('lock_timeout', greatest(1, least(?, extract(epoch FROM current_setting('deadlock_timeout')::interval) * 250))::int::text, true)";

  /** Work that may be undone and run again. */
  interface Attempt<T> {
    T run() throws SQLException;
  }

  private Courtesy() {}

  /**
   * Runs work on these tables, named as SQL, until it gets its locks. If it throws, the savepoint
   * {@code attempt} still stands.
   */
  static <T> T untilLocked(Flight flight, Collection<String> tables, Attempt<T> work)
      throws SQLException {
    flight.add("SAVEPOINT attempt");
    for (int attempt = 1; ; attempt++) {
      try {
        flight.add(PATIENCE, PATIENCE_MILLIS * attempt);
        if (attempt % TABLE_LOCK_EVERY == 0) {
          flight.add("LOCK " + String.join(", ", tables) + " IN EXCLUSIVE MODE");
        }
        flight.send();
        T result = work.run();
        flight.add("SET LOCAL lock_timeout = 0; RELEASE attempt");
        flight.send();
        return result;
      } catch (SQLException e) {
        if (attempt == ATTEMPTS
            || !Set.of(SqlErrors.LOCK_TIMEOUT, SqlErrors.DEADLOCK).contains(SqlErrors.state(e))) {
          throw e;
        }
        flight.add("ROLLBACK TO attempt");
      }
    }
  }
}
