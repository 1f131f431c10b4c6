package io.lockstep.cli.verify;

import io.lockstep.cli.stream.Scope;
import io.lockstep.protocol.Name;
import io.lockstep.sink.database.Sql;
import io.lockstep.sink.table.Bindings;
import io.lockstep.sink.table.TargetColumn;
import io.lockstep.source.postgres.Candidate;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A table of the source and what holds its rows on the target. Partitions are taken together, since
 * the target may divide the rows differently.
 *
 * @param key the columns that name a row: all of them, if there is no key
 * @param problem why the two cannot be compared
 */
record Pair(
    Name table,
    List<String> columns,
    List<String> key,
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
  record Range(String sql, long pages) {}

  static List<Pair> all(Connection source, Connection target, Scope scope) throws SQLException {
    Map<Name, List<Candidate>> families = new TreeMap<>(Comparator.comparing(Name::toString));
    scope
        .tables(source)
        .forEach(
            table ->
                families.computeIfAbsent(table.root(), unused -> new ArrayList<>()).add(table));
    List<Pair> pairs = new ArrayList<>();
    for (Map.Entry<Name, List<Candidate>> family : families.entrySet()) {
      pairs.add(of(family.getKey(), family.getValue(), source, target, scope));
    }
    return pairs;
  }

  private static Pair of(
      Name root, List<Candidate> members, Connection source, Connection target, Scope scope)
      throws SQLException {
    List<String> columns =
        scope.columns(source, members.get(0)).stream().map(TargetColumn::name).toList();
    List<String> key = Scope.key(source, members.get(0).name());
    List<Range> from = new ArrayList<>();
    Map<Name, Boolean> homes = new LinkedHashMap<>();
    for (Candidate member : members) {
      leaves(source, member.name(), false).values().forEach(from::addAll);
      scope.home(target, member).ifPresent(home -> homes.put(home, !member.ancestors().isEmpty()));
    }
    // A whole family is read through its root, which shows a row that only the target has in any
    // partition.
    Name rootHome = scope.apply.routes().target(root);
    if (!members.get(0).ancestors().isEmpty()
        && leaves(source, root, false).size() == members.size()
        && Scope.exists(target, rootHome)) {
      homes.put(rootHome, true);
    }
    Map<String, List<Range>> to = new LinkedHashMap<>();
    String problem = homes.isEmpty() ? "the target has no such table" : null;
    for (Map.Entry<Name, Boolean> home : homes.entrySet()) {
      leaves(target, home.getKey(), home.getValue()).forEach(to::putIfAbsent);
      Set<String> present = Bindings.columns(target, home.getKey()).keySet();
      List<String> lacking = columns.stream().filter(column -> !present.contains(column)).toList();
      problem = lacking.isEmpty() ? problem : "the target lacks the columns " + lacking;
    }
    return new Pair(
        root,
        columns,
        key.isEmpty() || !columns.containsAll(key) ? columns : key,
        from,
        to.values().stream().flatMap(List::stream).toList(),
        problem);
  }

  /** The ranges of each table that holds some of a table's rows. */
  private static Map<String, List<Range>> leaves(
      Connection connection, Name table, boolean withHeirs) throws SQLException {
    Map<String, List<Range>> leaves = new LinkedHashMap<>();
    for (Map.Entry<String, Long> leaf :
        Sql.query(
            connection,
            LEAVES,
            row -> Map.entry(row.getString(1), row.getLong(2)),
            table.sql(),
            withHeirs)) {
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
