package io.lockstep.source.capture;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.MessageCodec;
import io.lockstep.protocol.Name;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.postgres.CatalogTable;
import io.lockstep.source.postgres.WalMessage;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * Enough of a table's definition to tell, after a restart too, whether it has changed in a way that
 * the stream does not show. It is small, because every table's goes into the source offset.
 *
 * @param identity a hash of the name, the parent and the publication's terms
 * @param versions a hash that changes with any column's definition
 * @param columns a hash of each column's name, by number. A dropped column keeps its last one.
 * @param types what is inside the columns of enum and composite types
 */
record Fingerprint(
    int identity, long filenode, int versions, List<Integer> columns, List<TypeMark> types) {
  /** The hash of a column that was dropped before it was first seen. */
  private static final int UNSEEN = 0;

  static Fingerprint of(CatalogTable table, SourceConfig config) {
    return new Fingerprint(
        hash(table.name().sql() + table.root() + " " + table.lineage() + table.rowFilter()),
        table.filenode(),
        hash(
            table.attributes().stream()
                .map(column -> Long.toString(column.version()))
                .collect(joining(" "))),
        table.attributes().stream()
            .map(
                column ->
                    column.dropped()
                        ? UNSEEN
                        : column(table.name(), column.name(), column.sent(), config))
            .toList(),
        TypeMark.of(table));
  }

  private static int column(Name table, String name, boolean sent, SourceConfig config) {
    return (hash(name + (sent && config.captures(table, name))) >>> 8) | 1;
  }

  private static int hash(String text) {
    return (int) MessageCodec.digest(text);
  }

  /** Why the stream cannot follow the table from this fingerprint to a later one, if it cannot. */
  Optional<String> obstacle(Fingerprint later, CatalogTable table) {
    if (!types.stream().allMatch(type -> type.holdsIn(table))) {
      return Optional.of(
          "an enum label was renamed, or a composite type or one of its partitions changed");
    }
    if (identity != later.identity) {
      return Optional.of("its name, its parent or its place in the publication changed");
    }
    if (filenode != later.filenode && versions != later.versions) {
      return Optional.of("a change of its columns rewrote it");
    }
    for (int i = 0; i < later.columns.size(); i++) {
      int now = later.columns.get(i);
      boolean known = i < columns.size();
      if (known ? now != UNSEEN && now != columns.get(i) : now == UNSEEN || columns.contains(now)) {
        return Optional.of("a column was renamed or replaced, or the column filters changed");
      }
    }
    return Optional.empty();
  }

  /**
   * A later fingerprint that still knows the columns dropped since, as the stream may have them.
   */
  Fingerprint followedBy(Fingerprint later) {
    List<Integer> merged = new ArrayList<>(columns);
    merged.addAll(
        later.columns.subList(
            Math.min(columns.size(), later.columns.size()), later.columns.size()));
    return new Fingerprint(later.identity, later.filenode, later.versions, merged, later.types);
  }

  /** Whether each of the relation's columns is one that is known, and in its place. */
  boolean explains(WalMessage.Relation relation, SourceConfig config) {
    int next = 0;
    for (WalMessage.Field field : relation.fields()) {
      int found =
          columns
              .subList(next, columns.size())
              .indexOf(column(relation.name(), field.name(), true, config));
      if (found < 0) {
        return false;
      }
      next += found + 1;
    }
    return true;
  }

  String write() {
    return Stream.concat(Stream.of(identity, filenode, versions), columns.stream())
            .map(number -> Long.toString(number.longValue(), Character.MAX_RADIX))
            .collect(joining("."))
        + types.stream().map(type -> "~" + type.write()).collect(joining());
  }

  static Fingerprint read(String text) {
    List<String> parts = List.of(text.split("~", -1));
    List<Long> numbers =
        Pattern.compile("\\.")
            .splitAsStream(parts.get(0))
            .map(number -> Long.parseLong(number, Character.MAX_RADIX))
            .toList();
    return new Fingerprint(
        numbers.get(0).intValue(),
        numbers.get(1),
        numbers.get(2).intValue(),
        numbers.stream().skip(3).map(Long::intValue).toList(),
        parts.stream().skip(1).map(TypeMark::read).toList());
  }
}
