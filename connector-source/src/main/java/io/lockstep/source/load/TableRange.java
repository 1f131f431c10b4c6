package io.lockstep.source.load;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.source.catalog.PublishedTable;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.function.Predicate;

/**
 * The pages of a table that one COPY reads.
 *
 * @param toPage the first page after it, or 0 if it goes to the table's end
 * @param weight about how many pages that reads, TOAST included
 */
record TableRange(PublishedTable table, long fromPage, long toPage, double weight) {
  /** With the usual page size, 16 MB. A migration waits for no more than that to be read. */
  static final long PAGES = 2_048;

  /** A table's pages, its TOAST pages, and whether this role can read it by page. */
  private record Size(long pages, long toastPages, boolean hasPages) {}

  private static final String SIZES =
      """
      SELECT c.oid, coalesce(%s, 0), coalesce(t.relpages, 0),
        c.relkind = 'r' AND a.amname = 'heap' AND has_table_privilege(c.oid, 'SELECT')
      FROM pg_class c LEFT JOIN pg_am a ON a.oid = c.relam LEFT JOIN pg_class t ON t.oid = c.reltoastrelid
      WHERE c.oid = ANY (?::oid[])""";

  static TableRange whole(PublishedTable table) {
    return new TableRange(table, 0, 0, 1);
  }

  /**
   * Divides the tables that may be divided. The tables take turns in the result, so that ranges
   * which are read together mostly go to different tables of the target, and each index there grows
   * at one place.
   */
  static List<TableRange> of(
      ExportedSnapshot snapshot, List<PublishedTable> tables, Predicate<PublishedTable> divisible)
      throws SQLException {
    Map<Long, Size> sizes = sizes(snapshot, tables);
    List<TableRange> ranges = new ArrayList<>();
    for (PublishedTable table : tables) {
      Size size = requireNonNull(sizes.get(table.oid()));
      long count = size.hasPages() && divisible.test(table) ? Math.max(1, size.pages() / PAGES) : 1;
      for (long i = 0; i < count; i++) {
        ranges.add(
            new TableRange(
                table,
                i * PAGES,
                i == count - 1 ? 0 : (i + 1) * PAGES,
                (1.0 + (double) (size.pages() + size.toastPages())) / (double) count));
      }
    }
    ranges.sort(Comparator.comparingLong(TableRange::fromPage));
    return ranges;
  }

  /** The sizes on disk; or, while a table is locked, those that VACUUM last saw. */
  private static Map<Long, Size> sizes(ExportedSnapshot snapshot, List<PublishedTable> tables)
      throws SQLException {
    Connection connection = snapshot.connection();
    Map<Long, Size> sizes = null;
    Sql.execute(connection, "SAVEPOINT sizing; SET LOCAL lock_timeout = 200");
    try {
      sizes =
          sizes(connection, tables, "pg_relation_size(c.oid) / current_setting('block_size')::int");
    } catch (SQLException e) {
      if (!SqlErrors.state(e).equals(SqlErrors.LOCK_TIMEOUT)) {
        throw e;
      }
    }
    Sql.execute(connection, "ROLLBACK TO sizing; RELEASE sizing");
    return sizes != null ? sizes : sizes(connection, tables, "greatest(0, c.relpages)");
  }

  private static Map<Long, Size> sizes(
      Connection connection, List<PublishedTable> tables, String pages) throws SQLException {
    return Sql.map(
        connection,
        SIZES.formatted(pages),
        row -> row.getLong(1),
        row -> new Size(row.getLong(2), row.getLong(3), row.getBoolean(4)),
        (Object) tables.stream().mapToLong(PublishedTable::oid).toArray());
  }

  boolean isWhole() {
    return fromPage == 0 && toPage == 0;
  }

  /** A condition in SQL that its rows meet. */
  String condition(String alias) {
    return isWhole()
        ? "true"
        : alias
            + ".ctid >= '("
            + fromPage
            + ",0)'"
            + (toPage == 0 ? "" : " AND " + alias + ".ctid < '(" + toPage + ",0)'");
  }
}
