package io.lockstep.postgres.jdbc;

import java.sql.Connection;
import java.sql.SQLException;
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

  public void run(Connection connection) throws SQLException {
    Sql.run(connection, sql, parameters.toArray());
  }

  public <T> List<T> query(Connection connection, Sql.RowReader<T> reader) throws SQLException {
    return Sql.query(connection, sql, reader, parameters.toArray());
  }
}
