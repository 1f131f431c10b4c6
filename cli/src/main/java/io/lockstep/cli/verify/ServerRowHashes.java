package io.lockstep.cli.verify;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.Arrays;
import java.util.List;

/** Has the server hash the rows, so that only sums are sent. */
record ServerRowHashes(TablePair pair, int buckets) implements RowHashes {
  private static String row(List<String> columns) {
    return columns.stream()
        .map(column -> "t." + QualifiedName.quote(column))
        .collect(joining(", ", "ROW(", ")::text"));
  }

  private String rowsOf(String range) {
    return """
        (SELECT *, ('x' || left(kh, 4))::bit(16)::int %% %s AS b FROM (
          SELECT left(k, 200) AS k, md5(convert_to(k, 'UTF8')) AS kh, md5(convert_to(r, 'UTF8')) AS h FROM (
            SELECT %s AS k, %s AS r FROM %s OFFSET 0) texts OFFSET 0) hashes) r"""
        .formatted(buckets, row(pair.key()), row(pair.columns()), range);
  }

  @Override
  public void sum(Connection connection, String range, Sums sums) throws SQLException {
    read(
        connection,
        "SELECT b, count(*), sum(('x' || left(h, 16))::bit(64)::bigint), sum(('x' || right(h, 16))::bit(64)::bigint) FROM "
            + rowsOf(range)
            + " GROUP BY b",
        row ->
            sums.add(
                row.getInt(1),
                row.getLong(2),
                row.getBigDecimal(3).longValue(),
                row.getBigDecimal(4).longValue()));
  }

  @Override
  public void list(Connection connection, String range, int[] chosen, Rows rows)
      throws SQLException {
    read(
        connection,
        "SELECT kh, min(k), h, count(*) FROM "
            + rowsOf(range)
            + " WHERE b = ANY (ARRAY"
            + Arrays.toString(chosen)
            + ") GROUP BY kh, h",
        row -> rows.add(row.getString(1), row.getString(2), row.getString(3), row.getLong(4)));
  }

  /** Takes a result's current row. */
  private interface RowHandler {
    void accept(ResultSet row) throws SQLException;
  }

  /** The statement is not prepared, since a row filter may have the operator {@code ?}. */
  private static void read(Connection connection, String sql, RowHandler handler)
      throws SQLException {
    try (Statement statement = connection.createStatement()) {
      statement.setEscapeProcessing(false);
      for (ResultSet result = statement.executeQuery(sql); result.next(); ) {
        handler.accept(result);
      }
    }
  }
}
