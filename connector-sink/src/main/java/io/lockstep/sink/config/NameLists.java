package io.lockstep.sink.config;

import io.lockstep.protocol.QualifiedName;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;

/**
 * Parses the settings that list names. A name is spelled as in the catalog, in quotes if need be.
 */
final class NameLists {
  private static final String PART = "\\s*(\"(?:[^\"]|\"\")+\"|[^\\s\".,=:]+)\\s*";
  private static final Pattern SCHEMAS = Pattern.compile(PART + "[=:]" + PART + "(?:,|$)");
  private static final Pattern TABLES =
      Pattern.compile(PART + "\\." + PART + "[=:]" + PART + "\\." + PART + "(?:,|$)");

  private static final Pattern COLUMN =
      Pattern.compile(PART + "\\." + PART + "\\." + PART + "(?:,|$)");

  private NameLists() {}

  /** Columns, by their table. */
  static Map<QualifiedName, Set<String>> columns(String given) {
    Map<QualifiedName, Set<String>> columns = new HashMap<>();
    eachItem(
        given,
        COLUMN,
        "schema.table.column, with commas between columns",
        item ->
            columns
                .computeIfAbsent(
                    new QualifiedName(part(item, 1), part(item, 2)), unused -> new HashSet<>())
                .add(part(item, 3)));
    return columns;
  }

  static Map<String, String> schemaPairs(String text) {
    return pairs(
        text,
        SCHEMAS,
        "source_schema=target_schema",
        pair -> Map.entry(part(pair, 1), part(pair, 2)));
  }

  static Map<QualifiedName, QualifiedName> tablePairs(String text) {
    return pairs(
        text,
        TABLES,
        "schema.table=schema.table",
        pair ->
            Map.entry(
                new QualifiedName(part(pair, 1), part(pair, 2)),
                new QualifiedName(part(pair, 3), part(pair, 4))));
  }

  private static <T> Map<T, T> pairs(
      String given, Pattern form, String example, Function<Matcher, Map.Entry<T, T>> reader) {
    Map<T, T> pairs = new HashMap<>();
    eachItem(
        given,
        form,
        example + ", with commas between pairs",
        item -> {
          Map.Entry<T, T> pair = reader.apply(item);
          if (pairs.put(pair.getKey(), pair.getValue()) != null) {
            throw new IllegalArgumentException(
                pair.getKey() + " is mapped twice. Keep one of the two.");
          }
        });
    return pairs;
  }

  private static void eachItem(
      String given, Pattern form, String advice, Consumer<Matcher> reader) {
    String text = given.strip();
    Matcher matcher = form.matcher(text);
    for (int at = 0; at < text.length(); at = matcher.end()) {
      if (!matcher.region(at, text.length()).lookingAt()) {
        throw new IllegalArgumentException(
            "Cannot read '%s'. Write %s, and double quotes around a name that has spaces or punctuation."
                .formatted(text.substring(at).strip(), advice));
      }
      reader.accept(matcher);
    }
  }

  private static String part(Matcher matcher, int group) {
    String part = matcher.group(group);
    return part.startsWith("\"")
        ? part.substring(1, part.length() - 1).replace("\"\"", "\"")
        : part;
  }

  /**
   * As Debezium reads its lists: split at commas that no backslash or braces protect, in any letter
   * case.
   */
  static List<Pattern> patterns(String text) {
    try {
      return Arrays.stream(text.split("(?<!\\\\),(?!\\d*})", -1))
          .map(String::strip)
          .filter(each -> !each.isEmpty())
          .map(each -> Pattern.compile(each, Pattern.CASE_INSENSITIVE | Pattern.DOTALL))
          .toList();
    } catch (PatternSyntaxException e) {
      throw new IllegalArgumentException(
          "'%s' is not a regular expression: %s. Write one such as public\\.audit_.*"
              .formatted(e.getPattern(), e.getDescription()),
          e);
    }
  }
}
