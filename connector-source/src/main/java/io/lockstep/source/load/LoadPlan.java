package io.lockstep.source.load;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.snapshot.ExportedSnapshot;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;

/**
 * How an initial load divides its tables into ranges of pages. A later epoch that has the same plan
 * gives each range the same place in the stream, so a sink takes it once, from either.
 *
 * @param horizon every transaction with a lower id had ended when the snapshot was taken
 * @param digest that of the {@link LoadedTables}
 * @param divisions one for each loaded table, in their order
 * @param turn after how many ranges tables take turns
 */
record LoadPlan(long horizon, long digest, List<Division> divisions, int turn) {
  /**
   * A table's file, and its ranges.
   *
   * @param pages those of one range, or 0 if the table can only be read whole. It then counts for
   *     as many ranges as its size would give.
   */
  record Division(long filenode, long pages, long ranges) {}

  /**
   * The pages of a range, TOAST included. A sink can take that many rows as one chunk, and so apply
   * several ranges at once.
   */
  private static final int PACKED_PAGES = 128;

  private static final int KEYED_PAGES = 32;

  /**
   * Tables take turns after so many ranges. Ranges that a sink applies together then mostly go to
   * different tables, and each index there grows at one place.
   */
  private static final int TURN = 16;

  private static final String SIZES =
      """
    SELECT c.oid, coalesce(%s, 0), coalesce(t.relpages, 0), c.relkind = 'r' AND a.amname = 'heap' AND has_table_privilege(c.oid, 'SELECT')
    FROM pg_class c LEFT JOIN pg_am a ON a.oid = c.relam LEFT JOIN pg_class t ON t.oid = c.reltoastrelid WHERE c.oid = ANY (?::oid[])""";

  /** A table's pages, its TOAST pages, and whether this role can read it by page. */
  private record Size(long pages, long toastPages, boolean hasPages) {}

  static LoadPlan of(SourceConfig config, ExportedSnapshot snapshot, LoadedTables tables)
      throws SQLException {
    Map<Long, Size> sizes = sizes(snapshot.connection(), tables.loaded());
    Function<QualifiedName, Optional<String>> queries = config.tables().snapshotQueries();
    List<Division> divisions = new ArrayList<>();
    for (PublishedTable table : tables.loaded()) {
      Size size = requireNonNull(sizes.get(table.oid()));
      long pages =
          Math.max(
              1,
              (config.packs() ? PACKED_PAGES : KEYED_PAGES)
                  * (size.pages() + 1)
                  / (size.pages() + size.toastPages() + 1));
      boolean divided =
          size.hasPages()
              && table.nameAndAncestors().stream().allMatch(name -> queries.apply(name).isEmpty());
      divisions.add(
          new Division(
              table.storage().filenode(),
              divided ? pages : 0,
              Math.max(1, (size.pages() + pages - 1) / pages)));
    }
    long horizon =
        Sql.number(
            snapshot.connection(), "SELECT pg_snapshot_xmin(pg_current_snapshot())::text::int8");
    return new LoadPlan(horizon, tables.digest(), divisions, turnOf(config));
  }

  /**
   * Other consumers are told which row is a table's last, so for them each table is read in one go.
   */
  private static int turnOf(SourceConfig config) {
    return config.hasForeignTopics() ? Integer.MAX_VALUE : TURN;
  }

  /** The sizes on disk; or, while a table is locked, those that VACUUM last saw. */
  private static Map<Long, Size> sizes(Connection connection, List<PublishedTable> tables)
      throws SQLException {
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

  /** How many ranges the whole load counts for. */
  long size() {
    return divisions.stream().mapToLong(Division::ranges).sum();
  }

  /**
   * The ranges of the divided tables, in the order in which they are sent. A terabyte has millions,
   * so they are made as they are needed.
   */
  Stream<TableRange> ranges(List<PublishedTable> tables) {
    List<Integer> divided =
        IntStream.range(0, tables.size())
            .filter(i -> divisions.get(i).pages() > 0)
            .boxed()
            .toList();
    List<Integer> large = divided.stream().filter(i -> divisions.get(i).ranges() > turn).toList();
    long most = divisions.stream().mapToLong(Division::ranges).max().orElse(0);
    return LongStream.iterate(0, first -> first < most, first -> first + turn)
        .boxed()
        .flatMap(
            first ->
                (first == 0 ? divided : large)
                    .stream().flatMap(i -> oneTurn(tables.get(i), divisions.get(i), first)));
  }

  private Stream<TableRange> oneTurn(PublishedTable table, Division division, long first) {
    return LongStream.range(first, Math.min(first + turn, division.ranges()))
        .mapToObj(
            i ->
                new TableRange(
                    table,
                    i * division.pages(),
                    i == division.ranges() - 1 ? 0 : (i + 1) * division.pages(),
                    "true"));
  }

  /** The tables that can only be read whole. */
  List<PublishedTable> undivided(List<PublishedTable> tables) {
    return IntStream.range(0, tables.size())
        .filter(i -> divisions.get(i).pages() == 0)
        .mapToObj(tables::get)
        .toList();
  }

  String write() {
    return Stream.concat(
            Stream.of(horizon, digest),
            divisions.stream()
                .flatMap(each -> Stream.of(each.filenode(), each.pages(), each.ranges())))
        .map(number -> Long.toString(number, Character.MAX_RADIX))
        .collect(joining(" "));
  }

  static LoadPlan read(SourceConfig config, String text) {
    long[] numbers =
        Stream.of(text.split(" ", -1))
            .mapToLong(number -> Long.parseLong(number, Character.MAX_RADIX))
            .toArray();
    return new LoadPlan(
        numbers[0],
        numbers[1],
        IntStream.iterate(2, i -> i < numbers.length, i -> i + 3)
            .mapToObj(i -> new Division(numbers[i], numbers[i + 1], numbers[i + 2]))
            .toList(),
        turnOf(config));
  }
}
