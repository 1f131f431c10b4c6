package io.lockstep.sink.statement;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One statement and its parameters.
 *
 * @param scans whether it reads its whole table
 */
public record BoundStatement(
    String sql, List<? extends @Nullable Object> parameters, boolean scans) {
  public static BoundStatement of(String sql, Object... parameters) {
    return new BoundStatement(sql, List.of(parameters), false);
  }
}
