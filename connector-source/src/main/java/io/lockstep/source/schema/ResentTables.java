package io.lockstep.source.schema;

import io.lockstep.source.catalog.PublishedTable;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * The tables whose next reload goes to the foreign topics too, and not to sinks alone. The source
 * offset stores them, with their states.
 */
public final class ResentTables {
  private final boolean hasForeignTopics;
  private final Map<Long, CapturedTable> byOid;
  private final Runnable changed;
  private final Set<Long> addedSinceReloadBegan = new HashSet<>();

  ResentTables(boolean hasForeignTopics, Map<Long, CapturedTable> byOid, Runnable changed) {
    this.hasForeignTopics = hasForeignTopics;
    this.byOid = byOid;
    this.changed = changed;
  }

  public void add(long oid) {
    if (hasForeignTopics) {
      set(oid, true);
      addedSinceReloadBegan.add(oid);
    }
  }

  private void set(long oid, boolean resends) {
    Optional.ofNullable(byOid.get(oid)).ifPresent(known -> known.resends = resends);
    changed.run();
  }

  public boolean isEmpty() {
    return byOid.values().stream().noneMatch(known -> known.resends);
  }

  /**
   * Picks them among a reload's tables. One that is new to the stream counts if the publication
   * lists it.
   */
  public List<PublishedTable> beginReload(List<PublishedTable> tables) {
    addedSinceReloadBegan.clear();
    return tables.stream()
        .filter(
            table ->
                Optional.ofNullable(byOid.get(table.oid()))
                    .map(known -> known.resends)
                    .orElse(table.publicationRelOid() != 0))
        .toList();
  }

  /** A table that was added again meanwhile stays. */
  public void endReload(List<PublishedTable> sent) {
    sent.stream()
        .map(PublishedTable::oid)
        .filter(oid -> !addedSinceReloadBegan.contains(oid))
        .forEach(oid -> set(oid, false));
  }
}
