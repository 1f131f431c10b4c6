package io.lockstep.source.schema;

import static java.util.stream.Collectors.toSet;

import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** Which tables one reload copies, and which leave the stream with it. */
public final class ReloadPlan {
  private final CapturedTables captured;
  private final List<PublishedTable> tables;
  private final List<CapturedTable> departed;

  /**
   * Chooses among a snapshot's tables. Every table whose name or parent changed is included, so
   * that a sink sees all renames together, and can treat a table as dropped if another takes its
   * name.
   */
  public ReloadPlan(CapturedTables captured, List<PublishedTable> all) {
    this.captured = captured;
    List<PublishedTable> loadable =
        all.stream().filter(table -> captured.whyNotReloadable(table).isEmpty()).toList();
    Set<PublishedTable> chosen =
        new HashSet<>(
            TableGroups.of(
                    loadable.stream()
                        .filter(
                            table ->
                                captured
                                    .find(table.oid())
                                    .filter(CapturedTable::awaitsReload)
                                    .isPresent())
                        .toList())
                .get(0));
    loadable.stream()
        .filter(
            table -> captured.find(table.oid()).filter(known -> known.isMovedIn(table)).isPresent())
        .forEach(chosen::add);
    // Add these roots' unknown partitions, or they would pass as captured from their first row.
    Set<Long> roots =
        chosen.stream().map(PublishedTable::root).filter(root -> root != 0).collect(toSet());
    tables =
        loadable.stream()
            .filter(
                table ->
                    chosen.contains(table)
                        || (roots.contains(table.root()) && !captured.has(table.oid())))
            .toList();
    departed =
        captured.absentFrom(all).stream()
            .filter(known -> known.awaitsReload() || known.root != 0 || known.child)
            .toList();
  }

  public List<PublishedTable> tables() {
    return tables;
  }

  /** Whether it only replaces the rows of known tables, and neither renames nor removes any. */
  public boolean onlyCopies() {
    return departed.isEmpty()
        && tables.stream()
            .allMatch(
                table ->
                    captured
                        .find(table.oid())
                        .filter(known -> !known.isMovedIn(table) && known.otherSchemaId == 0)
                        .isPresent());
  }

  /**
   * Makes the tables stream again, and forgets those that have left. Returns the schema ids of the
   * partitions and children whose rows no longer show in their parent under that name, for the sink
   * to remove.
   */
  public List<Long> carryOut(PublishedTableReader catalog) throws SQLException {
    List<CapturedTable> former = new ArrayList<>();
    for (CapturedTable known : departed) {
      if (known.root != 0
          ? catalog.hasLeft(known.oid, known.root)
          : known.child && !catalog.inherits(known.oid)) {
        former.add(known);
      }
    }
    tables.forEach(
        table ->
            captured.find(table.oid()).filter(known -> known.root != 0).ifPresent(former::add));
    Set<Integer> taken = tables.stream().map(table -> table.name().hashCode()).collect(toSet());
    List<Long> emptied = new ArrayList<>();
    for (CapturedTable known : former) {
      if (known.schemaId != 0 && !taken.contains(known.name)) {
        emptied.add(known.schemaId);
      }
      if (known.otherSchemaId != 0
          && known.otherName != known.name
          && !taken.contains(known.otherName)
          && departed.contains(known)) {
        emptied.add(known.otherSchemaId);
      }
    }
    departed.forEach(captured::forget);
    tables.forEach(captured::admit);
    return emptied;
  }
}
