package io.lockstep.source.schema;

import static java.util.stream.Collectors.joining;

import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import java.math.BigInteger;
import java.util.HashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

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
}
