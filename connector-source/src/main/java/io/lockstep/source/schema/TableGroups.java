package io.lockstep.source.schema;

import io.lockstep.source.catalog.PublishedTable;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** Divides tables into groups that one transaction can lock, on the source and on a target. */
public final class TableGroups {
  private static final int TABLES_AT_ONCE = 100;

  private TableGroups() {}

  /**
   * The groups, in the tables' order. The partitions of one root stay together, since they may
   * share a table of the target.
   */
  public static List<List<PublishedTable>> of(List<PublishedTable> tables) {
    Map<Long, List<PublishedTable>> families = new LinkedHashMap<>();
    tables.forEach(
        table ->
            families
                .computeIfAbsent(
                    table.root() == 0 ? table.oid() : table.root(), unused -> new ArrayList<>())
                .add(table));
    List<List<PublishedTable>> groups = new ArrayList<>(List.of(new ArrayList<>()));
    for (List<PublishedTable> family : families.values()) {
      if (groups.get(groups.size() - 1).size() >= TABLES_AT_ONCE) {
        groups.add(new ArrayList<>());
      }
      groups.get(groups.size() - 1).addAll(family);
    }
    return groups;
  }
}
