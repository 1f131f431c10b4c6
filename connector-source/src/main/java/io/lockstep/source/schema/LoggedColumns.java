package io.lockstep.source.schema;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.wal.WalMessage;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A table's column names at the stream's position, which the catalog may be past.
 *
 * @param hashes a hash of each column's name by its number, up to the last one; negated once it is
 *     dropped, and 0 if it was never seen
 */
public record LoggedColumns(List<Integer> hashes) {
  private static final int UNSEEN = 0;

  /** Takes the names by the columns' numbers. */
  public static LoggedColumns of(Map<Integer, String> names) {
    return new LoggedColumns(
        IntStream.rangeClosed(1, names.keySet().stream().mapToInt(number -> number).max().orElse(0))
            .mapToObj(
                number ->
                    Optional.ofNullable(names.get(number)).map(LoggedColumns::hash).orElse(UNSEEN))
            .toList());
  }

  public static LoggedColumns of(PublishedTable table) {
    Map<Integer, String> names = new HashMap<>();
    for (int i = 0; i < table.attributes().size(); i++) {
      if (!table.attributes().get(i).dropped()) {
        names.put(i + 1, table.attributes().get(i).name());
      }
    }
    return of(names);
  }

  private static int hash(String name) {
    return ((int) ControlMessageCodec.digest(name) >>> 4) | 1;
  }

  /** The later columns, with the names of those that have been dropped. */
  LoggedColumns followedBy(LoggedColumns later) {
    return new LoggedColumns(
        IntStream.range(0, Math.max(hashes.size(), later.hashes.size()))
            .mapToObj(i -> later.at(i) > 0 ? later.at(i) : -Math.abs(at(i)))
            .toList());
  }

  private int at(int index) {
    return index < hashes.size() ? hashes.get(index) : UNSEEN;
  }

  boolean hasSameNames(LoggedColumns other) {
    return IntStream.range(0, Math.max(hashes.size(), other.hashes.size()))
        .allMatch(i -> Math.max(at(i), 0) == Math.max(other.at(i), 0));
  }

  /**
   * Whether a column has been added under the name of a dropped one, which only a sink that follows
   * events can tell apart.
   */
  boolean isReplacedIn(LoggedColumns later) {
    List<Integer> all = followedBy(later).hashes;
    return later.hashes.stream()
        .skip(hashes.size())
        .anyMatch(hash -> hash > 0 && all.contains(-hash));
  }

  boolean isRenamedIn(LoggedColumns later) {
    return IntStream.range(0, Math.min(hashes.size(), later.hashes.size()))
        .anyMatch(i -> later.hashes.get(i) > 0 && !later.hashes.get(i).equals(hashes.get(i)));
  }

  /**
   * The catalog's table under a relation's names, without the columns that are newer. Null if the
   * relation has a column that no event has announced.
   */
  @Nullable PublishedTable named(PublishedTable table, WalMessage.Relation relation) {
    Map<Integer, String> names = new HashMap<>();
    int next = 0;
    for (WalMessage.Field field : relation.fields()) {
      int found = hashes.subList(next, hashes.size()).indexOf(hash(field.name()));
      if (found < 0 || next + found >= table.attributes().size()) {
        return null;
      }
      next += found + 1;
      names.put(next - 1, field.name());
    }
    List<PublishedTable.Attribute> attributes = new ArrayList<>();
    for (PublishedTable.Attribute today : table.attributes()) {
      int index = attributes.size();
      boolean exists = index < hashes.size() && hashes.get(index) > 0;
      String name = names.get(index);
      if (name == null && exists && today.sent()) {
        // It was dropped with no event.
        return null;
      }
      attributes.add(
          name != null
              ? today.as(name, today.dropped())
              : exists && !names.containsValue(today.name()) ? today : today.as("", true));
    }
    return table.as(relation.name(), attributes);
  }

  String write() {
    return hashes.stream()
        .map(hash -> Integer.toString(hash, Character.MAX_RADIX))
        .collect(joining("."));
  }

  static LoggedColumns read(String text) {
    return new LoggedColumns(
        Arrays.stream(text.split("\\.", -1))
            .filter(hash -> !hash.isEmpty())
            .map(hash -> Integer.valueOf(hash, Character.MAX_RADIX))
            .toList());
  }
}
