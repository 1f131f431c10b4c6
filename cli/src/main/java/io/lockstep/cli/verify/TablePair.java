package io.lockstep.cli.verify;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A table of the source and what holds its rows on the target. Partitions are taken together, since
 * the target may divide the rows differently.
 *
 * @param key the columns that name a row: all of them, if there is no key
 * @param masks what the stream does to the values of some columns
 * @param problem why the two cannot be compared
 */
record TablePair(
    QualifiedName table,
    List<String> columns,
    List<String> key,
    Map<String, UnaryOperator<@Nullable String>> masks,
    List<Range> source,
    List<Range> target,
    @Nullable String problem) {
  private static final long RANGE_PAGES = 4_096;

  private static final String LEAVES =
      """
      WITH RECURSIVE down(oid) AS (SELECT to_regclass(?)::oid UNION SELECT inhrelid FROM down JOIN pg_inherits ON inhparent = down.oid
        JOIN pg_class parent ON parent.oid = down.oid AND (parent.relkind = 'p' OR ?))
      SELECT oid::regclass::text, pg_relation_size(oid) / current_setting('block_size')::int FROM down JOIN pg_class USING (oid) WHERE relkind = 'r'""";

  /** Some of a table's pages, as SQL after FROM. */
  record Range(String sql, long pages) {
    Range where(String condition) {
      return new Range(sql + " AND (" + condition + ")", pages);
    }
  }

  static List<TablePair> all(Connection source, Connection target, ReplicatedTables replicated)
      throws SQLException {
    Map<QualifiedName, List<PublishableTable>> families =
        new TreeMap<>(Comparator.comparing(QualifiedName::toString));
    replicated
        .tables(source)
        .forEach(
            table ->
                families.computeIfAbsent(table.root(), unused -> new ArrayList<>()).add(table));
    Map<QualifiedName, ReplicatedTables.Terms> terms = replicated.terms(source);
    List<TablePair> pairs = new ArrayList<>();
    for (Map.Entry<QualifiedName, List<PublishableTable>> family : families.entrySet()) {
      pairs.add(of(family.getKey(), family.getValue(), source, target, replicated, terms));
    }
    return pairs;
  }

  private static TablePair of(
      QualifiedName root,
      List<PublishableTable> members,
      Connection source,
      Connection target,
      ReplicatedTables replicated,
      Map<QualifiedName, ReplicatedTables.Terms> terms)
      throws SQLException {
    List<String> listed = termsOf(members.get(0), terms).columns();
    List<String> columns =
        replicated.columns(source, members.get(0)).stream()
            .map(ColumnDefinition::name)
            .filter(column -> listed.isEmpty() || listed.contains(column))
            .toList();
    List<String> key = ReplicatedTables.key(source, members.get(0).name());
    List<Range> from = new ArrayList<>();
    Map<QualifiedName, Boolean> homes = new LinkedHashMap<>();
    for (PublishableTable member : members) {
      leaves(source, member.name(), false).values().stream()
          .flatMap(List::stream)
          .forEach(range -> from.add(range.where(termsOf(member, terms).rowFilter())));
      replicated
          .destination(target, member)
          .ifPresent(home -> homes.put(home, !member.ancestors().isEmpty()));
    }
    // If all partitions are replicated, read the target's root, to find extra rows in any of them.
    QualifiedName rootDestination = replicated.sinkConfig.router().target(root);
    if (!members.get(0).ancestors().isEmpty()
        && leaves(source, root, false).size() == members.size()
        && CatalogReader.exists(target, rootDestination)) {
      homes.put(rootDestination, true);
    }
    Map<String, List<Range>> to = new LinkedHashMap<>();
    String problem = homes.isEmpty() ? "the target has no such table" : null;
    for (Map.Entry<QualifiedName, Boolean> home : homes.entrySet()) {
      leaves(target, home.getKey(), home.getValue()).forEach(to::putIfAbsent);
      Set<String> present = CatalogReader.columns(target, home.getKey()).keySet();
      List<String> lacking = columns.stream().filter(column -> !present.contains(column)).toList();
      problem = lacking.isEmpty() ? problem : "the target lacks the columns " + lacking;
    }
    return new TablePair(
        root,
        columns,
        key.isEmpty() || !columns.containsAll(key) ? columns : key,
        replicated.masks(source, members.get(0)),
        from,
        to.values().stream().flatMap(List::stream).toList(),
        problem);
  }

  private static ReplicatedTables.Terms termsOf(
      PublishableTable table, Map<QualifiedName, ReplicatedTables.Terms> terms) {
    return table.nameAndAncestors().stream()
        .flatMap(name -> Stream.ofNullable(terms.get(name)))
        .findFirst()
        .orElse(new ReplicatedTables.Terms("true", List.of()));
  }

  /** Splits a table into page ranges, keyed by the partition or child table that stores them. */
  private static Map<String, List<Range>> leaves(
      Connection connection, QualifiedName table, boolean withChildren) throws SQLException {
    Map<String, List<Range>> leaves = new LinkedHashMap<>();
    for (Map.Entry<String, Long> leaf :
        Sql.query(
            connection,
            LEAVES,
            row -> Map.entry(row.getString(1), row.getLong(2)),
            table.sql(),
            withChildren)) {
      List<Range> ranges = new ArrayList<>();
      leaves.put(leaf.getKey(), ranges);
      for (long page = 0; page == 0 || page < leaf.getValue(); page += RANGE_PAGES) {
        boolean last = page + RANGE_PAGES >= leaf.getValue();
        ranges.add(
            new Range(
                "ONLY "
                    + leaf.getKey()
                    + " t WHERE t.ctid >= '("
                    + page
                    + ",0)'"
                    + (last ? "" : " AND t.ctid < '(" + (page + RANGE_PAGES) + ",0)'"),
                last ? 1 + leaf.getValue() - page : RANGE_PAGES));
      }
    }
    return leaves;
  }

  long pages() {
    return Stream.concat(source.stream(), target.stream()).mapToLong(Range::pages).sum();
  }
}
