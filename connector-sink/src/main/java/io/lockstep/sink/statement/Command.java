package io.lockstep.sink.statement;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One statement and its parameters.
 *
 * @param scans whether it reads its whole table
 */
public record Command(String sql, List<? extends @Nullable Object> parameters, boolean scans) {
  public static Command of(String sql, Object... parameters) {
    return new Command(sql, List.of(parameters), false);
  }
}
