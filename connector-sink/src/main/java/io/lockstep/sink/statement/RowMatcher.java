package io.lockstep.sink.statement;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.protocol.Row;
import io.lockstep.scheduler.batch.RowChange;
import io.lockstep.sink.schema.TableMapping;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.StringJoiner;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * Pairs changes with the table's rows. A statement joins its table, {@code t}, to {@code from} on
 * {@code where}, after the common table expressions in {@code with}, each ending in a comma.
 *
 * @param hashed whether the join is meant to be a hash join, which the sessions otherwise rule out
 */
public record RowMatcher(String with, String from, String where, boolean scans, boolean hashed) {
  /**
   * From this many rows on, one sorted pass down an index costs a quarter less than a descent for
   * each.
   */
  private static final int LEAST_FOR_ONE_PASS = 200;

  private static final Set<String> HASHED_TYPES =
      Set.of("int2", "int4", "int8", "uuid", "text", "varchar");

  /**
   * Past this many changes with equal index values a scan is cheaper, since each reads every row
   * that has them.
   */
  private static final int MOST_ALIKE_BY_INDEX = 8;

  /** Types that can prefilter a scan: cheap to compare, and equal exactly when their text is. */
  private static final Set<String> SIEVE_TYPES =
      Set.of("int2", "int4", "int8", "uuid", "date", "timestamp", "timestamptz");

  /** Adds the old rows to {@code columns}, which must have everything else by now. */
  static RowMatcher of(
      TableMapping mapping,
      TableMapping.@Nullable Key key,
      List<RowChange> changes,
      UnnestParameters columns) {
    if (key != null
        && key.unique()
        && changes.size() >= LEAST_FOR_ONE_PASS
        && suitsOnePass(mapping, key)) {
      String value = columns.add(key.columns().get(0), RowChange::oldRow);
      String equals = "t." + key.columns().get(0).column().sql() + " OPERATOR(pg_catalog.=) ";
      return new RowMatcher(
          "v AS MATERIALIZED (" + columns.sql() + "), ",
          "v",
          equals + "ANY (ARRAY(SELECT " + value + " FROM v)) AND " + equals + value,
          false,
          true);
    }
    if (key != null && key.unique()) {
      String where = matches(key, RowChange::oldRow, columns);
      return new RowMatcher("", "(" + columns.sql() + ") v", where, false, false);
    }
    boolean multiset = changes.get(0).table().isMultiset();
    int[] twins = multiset ? numberAlike(mapping.identity(), changes) : new int[changes.size()];
    columns.addSignature(mapping.identity());
    columns.addArray("n", twins);
    String signature = signature(mapping);
    if (key != null
        && Arrays.stream(numberAlike(key.columns(), changes))
            .allMatch(number -> number < MOST_ALIKE_BY_INDEX)) {
      String found =
          "SELECT t.tableoid AS o, t.ctid AS c FROM "
              + mapping.target().rows()
              + " t WHERE "
              + matches(key, RowChange::oldRow, columns)
              + " AND "
              + signature
              + " = v.sig"
              + (multiset ? " ORDER BY 1, 2 OFFSET v.n LIMIT 1" : " OFFSET 0");
      return new RowMatcher(
          "",
          "(" + columns.sql() + ") v, LATERAL (" + found + ") p",
          "t.tableoid = p.o AND t.ctid = p.c",
          false,
          false);
    }
    return scan(
        mapping,
        changes,
        columns,
        signature,
        multiset ? "row_number() OVER (PARTITION BY sig) - 1" : "0");
  }

  /**
   * Whether one {@code = ANY} pass down the index will do. Not for a partitioned table, which would
   * look up the whole array in every partition.
   */
  private static boolean suitsOnePass(TableMapping mapping, TableMapping.Key key) {
    ColumnDefinition column = key.columns().get(0).column();
    return key.columns().size() == 1
        && !mapping.target().isPartitioned()
        && column.scalar()
        && !column.domain()
        && HASHED_TYPES.contains(column.base().name().name())
        && key.operators().get(0).equals("OPERATOR(pg_catalog.=)");
  }

  /** Wraps a statement in the planner settings that this matcher's join needs. */
  String planned(String statement) {
    return !hashed
        ? statement
        : "SET LOCAL enable_hashjoin = on; SET LOCAL enable_nestloop = off; "
            + statement
            + "; SET LOCAL enable_hashjoin = off; SET LOCAL enable_nestloop = on";
  }

  /**
   * The identifying columns of the row {@code t}, as one text. Unlike equality, it tells 1.0 from
   * 1.00.
   */
  static String signature(TableMapping mapping) {
    return mapping.identity().stream()
        .map(mapped -> "t." + mapped.column().sql())
        .collect(joining(", ", "ROW(", ")::text COLLATE \"C\""));
  }

  /**
   * One pass over the table. IS TRUE keeps each IN a hashed subplan, and a FULL JOIN can only be
   * hashed or merged, so no estimate can make this quadratic.
   */
  private static RowMatcher scan(
      TableMapping mapping,
      List<RowChange> changes,
      UnnestParameters columns,
      String signature,
      String number) {
    String sieve =
        mapping.identity().stream()
            .filter(
                mapped ->
                    mapped.column().scalar()
                        && SIEVE_TYPES.contains(mapped.column().base().name().name()))
            .filter(
                mapped ->
                    changes.stream().allMatch(change -> !change.oldRow().isNull(mapped.index())))
            .limit(2)
            .map(
                mapped ->
                    " AND (t."
                        + mapped.column().sql()
                        + " IN (SELECT "
                        + columns.add(mapped, RowChange::oldRow)
                        + " FROM v)) IS TRUE")
            .collect(joining());
    String with =
        "v AS MATERIALIZED ("
            + columns.sql()
            + "), p AS MATERIALIZED (SELECT v.*, s.o, s.c FROM v FULL JOIN (SELECT o, c, sig, "
            + number
            + " AS n FROM (SELECT t.tableoid AS o, t.ctid AS c, "
            + signature
            + " AS sig FROM "
            + mapping.target().rows()
            + " t WHERE true"
            + sieve
            + " OFFSET 0) s WHERE (sig IN (SELECT sig FROM v)) IS TRUE) s ON s.sig = v.sig AND s.n = v.n), ";
    return new RowMatcher(
        with, "p v", "t.tableoid = v.o AND t.ctid = v.c AND v.n IS NOT NULL", true, false);
  }

  /**
   * Compares a key with one side of the changes. It uses {@code = ANY}, since a plain equality
   * could be merge-joined: a plan made while the table was empty could then read the whole index,
   * and every change for each row.
   */
  public static String matches(
      TableMapping.Key key, Function<RowChange, Row> side, UnnestParameters columns) {
    StringJoiner all = new StringJoiner(" AND ");
    for (int i = 0; i < key.columns().size(); i++) {
      ColumnDefinition column = key.columns().get(i).column();
      String value = columns.add(key.columns().get(i), side);
      all.add(
          "t."
              + column.sql()
              + (column.domain() ? "::" + column.baseSql() : "")
              + " "
              + key.operators().get(i)
              + " "
              + (column.array() ? value : "ANY (ARRAY[" + value + "])"));
    }
    return all.toString();
  }

  /** For each change, how many before it have the same old values in these columns. */
  private static int[] numberAlike(
      List<TableMapping.MappedColumn> mappedColumns, List<RowChange> changes) {
    Map<List<@Nullable String>, Integer> seen = new HashMap<>();
    int[] twins = new int[changes.size()];
    for (int i = 0; i < twins.length; i++) {
      List<@Nullable String> values = new ArrayList<>(mappedColumns.size());
      for (TableMapping.MappedColumn mapped : mappedColumns) {
        values.add(changes.get(i).oldRow().get(mapped.index()));
      }
      twins[i] = seen.merge(values, 1, Integer::sum) - 1;
    }
    return twins;
  }
}
