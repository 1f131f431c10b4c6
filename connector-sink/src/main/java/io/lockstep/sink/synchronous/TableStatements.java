package io.lockstep.sink.synchronous;

import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.BoundStatement;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.synchronous.TableRows;
import io.lockstep.scheduler.synchronous.NetRows;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.stream.IntStream;

/**
 * The statements that apply rows to one table. Each takes arrays of record literals, which it calls
 * {@code c.o} and {@code c.n}, and a row is changed only if all of it equals the old one.
 */
final class TableStatements {
  /** A table with no key is read in scans, each joined with the rows by hashing. */
  private static final String SCANS =
      "SELECT pg_catalog.set_config('enable_nestloop', '%s', true), pg_catalog.set_config('enable_hashjoin', '%s', true), pg_catalog.set_config('enable_seqscan', '%2$s', true)";

  private final NodeTable table;
  private final String name;
  private final List<String> stored;
  private final List<String> settable;
  private final List<BoundStatement> statements = new ArrayList<>();

  TableStatements(NodeTable table) {
    this.table = table;
    this.name = table.name().sql();
    this.stored = names(attribute -> !attribute.generated());
    this.settable = names(attribute -> !attribute.generated() && !attribute.fixed());
  }

  private List<String> names(Predicate<NodeTable.Attribute> wanted) {
    return table.attributes().stream()
        .filter(wanted)
        .map(attribute -> QualifiedName.quote(attribute.name()))
        .toList();
  }

  /**
   * All statements for some transactions' rows. With {@code swapping}, updates become deletes and
   * inserts under a lock on the table, since a session that waited for such a row would find none.
   */
  List<BoundStatement> of(List<TableRows> written, boolean swapping) {
    NetRows net = table.net(written);
    if (swapping) {
      statements.add(BoundStatement.of("LOCK TABLE ONLY " + name + " IN EXCLUSIVE MODE"));
      net = net.withoutUpdates();
    }
    List<String> before = net.updated().stream().map(TableRows.RowPair::before).toList();
    List<String> after = net.updated().stream().map(TableRows.RowPair::after).toList();
    lockParents(before, after);
    lockParents(List.of(), net.inserted());
    change(update(List.of()), settable.isEmpty() ? List.of() : net.touched(), net.touched(), false);
    change("DELETE FROM ONLY " + name + " t USING", net.deleted(), List.of(), true);
    change(update(net.updated()), before, after, true);
    if (!net.inserted().isEmpty()) {
      add(
          "INSERT INTO %s %s SELECT %s FROM %s"
              .formatted(
                  name,
                  stored.isEmpty()
                      ? ""
                      : "(" + String.join(", ", stored) + ") OVERRIDING SYSTEM VALUE",
                  fields("(c.n)", stored),
                  rows()),
          List.of(),
          net.inserted());
    }
    return statements;
  }

  /**
   * The start of an UPDATE that sets the columns which some of these rows change, or else the last.
   * With a key among them, a table that has a BEFORE trigger would lock its rows against the
   * inserts of children.
   */
  private String update(List<TableRows.RowPair> rows) {
    Set<String> changed = new HashSet<>();
    for (TableRows.RowPair row : rows) {
      List<String> before = TableRows.fields(row.before());
      List<String> after = TableRows.fields(row.after());
      IntStream.range(0, before.size())
          .filter(i -> !before.get(i).equals(after.get(i)))
          .forEach(i -> changed.add(QualifiedName.quote(table.attributes().get(i).name())));
    }
    List<String> columns = settable.stream().filter(changed::contains).toList();
    return "UPDATE ONLY %s t SET %s FROM"
        .formatted(
            name,
            (columns.isEmpty()
                    ? settable.stream().skip(Math.max(0, settable.size() - 1))
                    : columns.stream())
                .map(column -> column + " = (c.n)." + column)
                .collect(joining(", ")));
  }

  /**
   * Locks the parents that rows newly refer to. A replica checks no foreign key, so an open
   * transaction could delete them.
   */
  private void lockParents(List<String> before, List<String> after) {
    for (List<NodeTable.Comparison> key :
        after.isEmpty() ? List.<List<NodeTable.Comparison>>of() : table.foreignKeys()) {
      List<String> columns =
          key.stream().map(comparison -> QualifiedName.quote(comparison.column())).toList();
      add(
          "SELECT pg_catalog.count(*) FROM (SELECT FROM %s, %s t WHERE %s <> %s AND %s FOR KEY SHARE OF t) locked"
              .formatted(
                  rows(),
                  key.get(0).found(),
                  text("(c.o)", columns),
                  text("(c.n)", columns),
                  matches(key, "c.n")),
          before,
          after);
    }
  }

  private void change(
      String command, List<String> before, List<String> after, boolean mustFindAll) {
    if (before.isEmpty()) {
      return;
    }
    boolean keyless = table.key().isEmpty();
    String sql =
        keyless
            ? "%s %s WHERE t.ctid = c.place".formatted(command, placedRows())
            : "%s %s WHERE %s AND %s = %s"
                .formatted(
                    command,
                    rows(),
                    matches(table.key(), "c.o"),
                    text("t", stored),
                    text("(c.o)", stored));
    if (keyless) {
      statements.add(BoundStatement.of(SCANS.formatted("off", "on")));
    }
    if (mustFindAll) {
      statements.add(
          BoundStatement.of(
              "WITH changed AS ("
                  + sql
                  + " RETURNING 1) SELECT lockstep.expect(pg_catalog.count(*), ?) FROM changed",
              array(before),
              array(after),
              (long) before.size()));
    } else {
      add(sql, before, after);
    }
    if (keyless) {
      statements.add(BoundStatement.of(SCANS.formatted("on", "off")));
    }
  }

  private void add(String sql, List<String> before, List<String> after) {
    statements.add(BoundStatement.of(sql, array(before), array(after)));
  }

  private static Object array(List<String> rows) {
    return rows.toArray(String[]::new);
  }

  private String rows() {
    return "(SELECT o::%1$s, n::%1$s FROM unnest(?::text[], ?::text[]) u(o, n) OFFSET 0) c(o, n)"
        .formatted(name);
  }

  /** The rows, each with the place of a different one of the table's that equals it. */
  private String placedRows() {
    return """
        (WITH wanted AS (SELECT n, %2$s AS old, pg_catalog.row_number() OVER (PARTITION BY %2$s COLLATE pg_catalog."C") AS copy FROM %1$s)
         SELECT place, n FROM wanted JOIN (
           SELECT place, old, pg_catalog.row_number() OVER (PARTITION BY old COLLATE pg_catalog."C") AS copy
           FROM (SELECT t.ctid AS place, %3$s AS old FROM ONLY %4$s t) present WHERE old IN (SELECT old FROM wanted)) equal USING (old, copy)) c"""
        .formatted(rows(), text("(c.o)", stored), text("t", stored), name);
  }

  private static String matches(List<NodeTable.Comparison> key, String row) {
    return key.stream().map(comparison -> comparison.sql(row)).collect(joining(" AND "));
  }

  private static String text(String row, List<String> columns) {
    return "ROW(" + fields(row, columns) + ")::text";
  }

  private static String fields(String row, List<String> columns) {
    return columns.stream().map(column -> row + "." + column).collect(joining(", "));
  }
}
