package io.lockstep.cli.verify;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * How a table compares.
 *
 * @param problem why it could not be compared
 * @param keys the rows that differ, or the first of them
 * @param more whether there are others
 */
public record TableDiff(
    String table,
    long sourceRows,
    long targetRows,
    @Nullable String problem,
    List<Difference> keys,
    boolean more) {
  /** A row that is {@code missing} from the target, {@code extra} there, or {@code different}. */
  public record Difference(String kind, String key) {}

  public boolean isEqual() {
    return problem == null && keys.isEmpty() && !more;
  }
}
