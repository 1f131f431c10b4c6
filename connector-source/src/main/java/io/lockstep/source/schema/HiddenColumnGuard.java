package io.lockstep.source.schema;

import static java.util.stream.Collectors.joining;

import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.wal.WalMessage;
import java.math.BigInteger;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/**
 * Finds the columns that a filter or a mask has hidden, and that a rename or a detach would expose.
 * It remembers the tables that have left the stream, since they may come back under another name.
 */
final class HiddenColumnGuard {
  private static final String PREFIX = "hidden.";

  private final SourceConfig config;
  final Map<Long, HiddenColumns> departed = new HashMap<>();

  HiddenColumnGuard(SourceConfig config) {
    this.config = config;
  }

  /** Parses one item that {@link #write} wrote. Returns false for any other text. */
  boolean read(String item) {
    String[] parts = item.split("\\.", -1);
    if (item.startsWith(PREFIX)) {
      departed.put(
          Long.valueOf(parts[1]),
          new HiddenColumns(Integer.parseInt(parts[2]), new BigInteger(parts[3])));
    }
    return item.startsWith(PREFIX);
  }

  String write() {
    return departed.entrySet().stream()
        .map(
            each ->
                "!%s%s.%s.%s"
                    .formatted(
                        PREFIX, each.getKey(), each.getValue().rules(), each.getValue().bits()))
        .collect(joining());
  }

  /**
   * The columns of a table that were hidden and no longer would be. If its schema has not been sent
   * yet, this includes those hidden before it left the stream, or in its suspended parents and
   * siblings.
   */
  List<String> exposed(PublishedTable table, Map<Long, CapturedTable> captured) {
    CapturedTable own = captured.get(table.oid());
    Set<String> columns =
        new LinkedHashSet<>(own == null ? List.of() : own.fingerprint.exposed(table, config));
    if (!config.columns().isEmpty() && (own == null || own.schemaId == 0)) {
      Optional.ofNullable(departed.get(table.oid()))
          .ifPresent(hidden -> columns.addAll(hidden.exposedIn(table, config)));
      for (CapturedTable other : captured.values()) {
        if (other.isSuspended()
            && other.seen != null
            && ((table.root() != 0 && other.seen.root() == table.root())
                || table.family().parentOids().contains(other.oid))) {
          columns.addAll(other.fingerprint.exposed(other.seen, config));
        }
      }
      columns.removeIf(column -> config.columns().hides(table.names(), column));
    }
    return List.copyOf(columns);
  }

  /**
   * Whether rows under a relation may show a hidden column. A suspended table may have had other
   * names in between, so the relation must have those that the rules were last applied to, or those
   * of the catalog if it exposes nothing.
   */
  boolean mayExpose(WalMessage.Relation relation, Map<Long, CapturedTable> captured) {
    CapturedTable known = captured.get(relation.oid());
    if (config.columns().isEmpty() || (known != null && !known.isSuspended())) {
      return false;
    } else if (known == null) {
      return departed.containsKey(relation.oid()) || isHiddenElsewhere(relation, captured);
    } else if (known.seen == null) {
      // Only the rules for its own name can still be applied.
      boolean hiddenByParent =
          known.fingerprint.hidden().isPresent() && (known.root != 0 || known.child);
      return hiddenByParent
          || known.name != relation.name().hashCode()
          || !known.fingerprint.matchesRelation(relation, List.of(relation.name()), config);
    } else if (!exposed(known.seen, captured).isEmpty()) {
      return true;
    }
    WalMessage.Relation carried = known.seen.carried(relation);
    return known.fingerprint.hidden().isPresent()
        && !(relation.name().equals(known.seen.name())
            && (known.fingerprint.matchesRelation(carried, known.seen.names(), config)
                || carried.fieldNames().equals(known.seen.relation().fieldNames())));
  }

  /**
   * Whether a table that is gone has a column whose name is hidden in another, of which it may have
   * been a partition or a former name.
   */
  private boolean isHiddenElsewhere(
      WalMessage.Relation relation, Map<Long, CapturedTable> captured) {
    return relation.fieldNames().stream()
        .filter(column -> !config.columns().hides(List.of(relation.name()), column))
        .anyMatch(
            column ->
                captured.values().stream()
                    .flatMap(other -> Stream.ofNullable(other.seen))
                    .anyMatch(
                        other ->
                            other.attribute(column).isPresent()
                                && config.columns().hides(other.names(), column)));
  }
}
