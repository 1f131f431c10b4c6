package io.lockstep.postgres.definition;

import io.lockstep.protocol.QualifiedName;
import java.util.List;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * The SQL name of a schema, of an object in one, or of a column, as the server prints it.
 *
 * @param identifiers the names between its dots, with their quotes
 */
public record ObjectName(List<String> identifiers) {
  private static final String IDENTIFIER = "(?:\"[^\"]*+\")++|[^\\s.\"(]++";
  private static final Pattern ONE = Pattern.compile(IDENTIFIER);
  private static final Pattern DOTTED =
      Pattern.compile("(?:%1$s)(?:\\.(?:%1$s))*+".formatted(IDENTIFIER));
  private static final Pattern AFTER_KEYWORD =
      Pattern.compile("[a-z ]+? (" + DOTTED.pattern() + ")(\\(.*\\))?", Pattern.DOTALL);

  /**
   * The SQL name in an object's name such as {@code function public.f(integer)}, without any
   * arguments. None if there is more to it, as for a cast or a constraint.
   */
  public static Optional<ObjectName> in(String objectName) {
    return Optional.of(AFTER_KEYWORD.matcher(objectName))
        .filter(Matcher::matches)
        .map(match -> of(match.group(1)));
  }

  /** The name that some SQL starts with. */
  public static ObjectName of(String sql) {
    return new ObjectName(
        ONE.matcher(DOTTED.matcher(sql).results().findFirst().orElseThrow().group())
            .results()
            .map(MatchResult::group)
            .toList());
  }

  /** The tables in a list that has spaces between their names. */
  static List<QualifiedName> listed(String names) {
    return DOTTED.matcher(names).results().map(name -> of(name.group()).unquoted()).toList();
  }

  /** An identifier for an object to have while another takes or gives up its name. */
  public static String temporary(int number) {
    return "lockstep_renamed_" + number;
  }

  public String first() {
    return identifiers.get(0);
  }

  public String last() {
    return identifiers.get(identifiers.size() - 1);
  }

  /** The name without its last identifier: a column's table. */
  public String qualifier() {
    return String.join(".", identifiers.subList(0, identifiers.size() - 1));
  }

  public String sql() {
    return String.join(".", identifiers);
  }

  /** Its first and last identifiers as the catalog stores them. */
  public QualifiedName unquoted() {
    return new QualifiedName(unquote(first()), unquote(last()));
  }

  private static String unquote(String identifier) {
    return identifier.startsWith("\"")
        ? identifier.substring(1, identifier.length() - 1).replace("\"\"", "\"")
        : identifier;
  }
}
