package io.lockstep.scheduler.multimaster;

import io.lockstep.protocol.Row;
import io.lockstep.scheduler.batch.RowChange;
import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A peer's net change to one primary key within a batch. {@link #settle} compares it with the local
 * row's version.
 */
public final class RemoteWrite {
  /**
   * How a remote write was settled.
   *
   * @param write the change to make to this node's row, if any
   * @param conflict whether a row, or its absence, was overruled by a node that had not seen it
   */
  public record Outcome(
      @Nullable RowChange write, RowVersion version, boolean won, boolean conflict) {}

  private final String node;
  private final AdditiveColumns additive;
  private final @Nullable Row expected;
  private final BigDecimal[] deltas;
  private RowChange last;
  private long time;

  private RemoteWrite(RowChange first, String node, AdditiveColumns additive) {
    this.node = node;
    this.additive = additive;
    this.expected = first.before();
    this.deltas = additive.zeros();
    this.last = first;
  }

  /** These changes, with each change of a primary key as a delete and an insert. */
  public static List<RowChange> splitKeyChanges(List<RowChange> changes) {
    List<RowChange> halves = new ArrayList<>(changes.size());
    for (RowChange change : changes) {
      if (change.kind() == RowChange.Kind.UPDATE
          && !key(change, change.oldRow()).equals(key(change, change.newRow()))) {
        halves.add(change.with(change.before(), null));
        halves.add(change.with(null, change.after()));
      } else {
        halves.add(change);
      }
    }
    return halves;
  }

  private static List<@Nullable String> key(RowChange change, Row row) {
    List<@Nullable String> key = new ArrayList<>(1);
    change.table().schema().primaryKey().forEach(column -> key.add(row.get(column)));
    return key;
  }

  /**
   * Collapses the {@link #splitKeyChanges} of one table's changes into one remote write for each
   * key. A row from a load has no version.
   *
   * @throws NumberFormatException if an additive value is no number
   */
  public static List<RemoteWrite> of(
      List<RowChange> changes, String node, AdditiveColumns additive) {
    Map<Object, RemoteWrite> writes = new LinkedHashMap<>();
    for (RowChange change : changes) {
      writes
          .computeIfAbsent(
              key(change, change.latestRow()), unused -> new RemoteWrite(change, node, additive))
          .add(change);
    }
    return List.copyOf(writes.values());
  }

  private void add(RowChange change) {
    String version = change.version();
    int carried = version.contains("~") ? version.indexOf('~') : version.length();
    last = change;
    time = version.isEmpty() ? 0 : Long.parseLong(version, 0, carried, 10);
    additive.add(deltas, change.before(), true);
    additive.add(deltas, change.after(), false);
    if (change.kind() == RowChange.Kind.INSERT) {
      // On the peer the new row replaced the key's remainder, so subtract that.
      additive.add(deltas, version.substring(carried), true);
    }
  }

  public RowChange last() {
    return last;
  }

  public RowVersion version() {
    return time == 0 ? RowVersion.NONE : new RowVersion(time, node, last.after() == null, "");
  }

  /**
   * Decides between this write and the local row. Only the columns that {@code current} has are
   * compared.
   */
  public Outcome settle(@Nullable Row current, RowVersion stored) {
    if (time == 0) {
      // Insert a loaded row only if its key has no row or tombstone: it has no version to compare.
      return current == null && !stored.deleted()
          ? new Outcome(last, new RowVersion(0, node, false, ""), true, false)
          : new Outcome(null, stored, false, !agree(last.after(), current, true));
    }
    boolean won = !stored.isLaterThan(time, node);
    BigDecimal[] sums = deltas.clone();
    additive.add(sums, current, false);
    additive.add(sums, current == null ? stored.remainder() : "", false);
    Row winner = won ? last.after() : current;
    Row row = winner == null ? null : additive.put(sums, winner);

    return new Outcome(
        agree(row, current, true) ? null : last.with(current, row),
        new RowVersion(
            won ? time : stored.time(),
            won ? node : stored.node(),
            row == null,
            row == null ? additive.remainder(sums) : ""),
        won,
        !agree(last.after(), current, false) && !(won && agree(expected, current, false)));
  }

  private boolean agree(@Nullable Row theirs, @Nullable Row ours, boolean inAdditiveToo) {
    if (theirs == null || ours == null) {
      return theirs == null && ours == null;
    }
    return IntStream.range(0, last.table().schema().columns().size())
        .allMatch(
            column ->
                !ours.has(column)
                    || (!inAdditiveToo && additive.has(column))
                    || Objects.equals(theirs.get(column), ours.get(column)));
  }
}
