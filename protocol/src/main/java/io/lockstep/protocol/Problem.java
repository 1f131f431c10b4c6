package io.lockstep.protocol;

import java.util.List;
import java.util.stream.Stream;

/**
 * Something that keeps a target from following its source.
 *
 * @param tables the table that it concerns and then that table's ancestors; none, for the whole
 *     stream
 * @param text the cause and the remedy
 */
public record Problem(List<QualifiedName> tables, String text) {
  public static Problem ofStream(String text) {
    return new Problem(List.of(), text);
  }

  public static Problem ofTable(
      QualifiedName table, List<QualifiedName> ancestors, String predicate) {
    return new Problem(
        Stream.concat(Stream.of(table), ancestors.stream()).toList(),
        "Table " + table + " " + predicate);
  }
}
