package io.lockstep.postgres.definition;

import static java.util.stream.Collectors.joining;

import java.util.regex.MatchResult;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Compares SQL that a server has printed. Parsing such text and printing it again can change it, so
 * a database that was restored from a dump has other text for the same definition. This undoes the
 * three known changes.
 */
final class PrintedSql {
  private static final Pattern TOKEN =
      Pattern.compile("'[^']*+'|\"[^\"]*+\"|::|[\\p{L}\\p{N}_$]++|\\s++|.", Pattern.DOTALL);

  /** The names that the server gives to a constant's column once the constant has a cast. */
  private static final Pattern ALIAS_OF_CAST =
      Pattern.compile(
          "(::(?:\\w+\\.)?(\\w+)[a-z ]*(?:\\([\\w,]+\\))?(?:\\[])?) AS \"?(?:\\2|varchar|bpchar|bool|int[248]|float[48]|timestamptz|timetz|\\?column\\?)\"?(?![\\w$])");

  private static final Pattern ARRAY_CAST =
      Pattern.compile("\\(ARRAY\\[((?:'[^']*+'|[^'\\[\\]])++)]\\)::([a-z ]+)\\[]");
  private static final Pattern ELEMENT =
      Pattern.compile("(?:'[^']*+'|\\([^()]*+\\)|[^', ])(?:'[^']*+'|\\([^()]*+\\)|[^',])*+");

  /** Text in parentheses, and the AND or OR that joins its terms, if one does. */
  private record Group(String text, String operator) {}

  private PrintedSql() {}

  static boolean areAlike(String one, String other) {
    return canonical(one).equals(canonical(other));
  }

  private static String canonical(String sql) {
    String cast = ARRAY_CAST.matcher(sql).replaceAll(PrintedSql::castElements);
    return flatten(TOKEN.matcher(ALIAS_OF_CAST.matcher(cast).replaceAll("$1"))).text();
  }

  /**
   * Rewrites {@code (ARRAY[a, b])::text[]}, which IN gives for varchar, to {@code ARRAY[(a)::text,
   * (b)::text]}.
   */
  private static String castElements(MatchResult array) {
    return Matcher.quoteReplacement(
        ELEMENT
            .matcher(array.group(1))
            .results()
            .map(element -> "(" + element.group() + ")::" + array.group(2))
            .collect(joining(", ", "ARRAY[", "]")));
  }

  /**
   * Reads up to the closing parenthesis. It rewrites {@code ((a AND b) AND c)}, which BETWEEN
   * gives, to {@code (a AND b AND c)}.
   */
  private static Group flatten(Matcher tokens) {
    StringBuilder text = new StringBuilder();
    Group first = null;
    String operator = "";
    while (tokens.find() && !tokens.group().equals(")")) {
      String token = tokens.group();
      if (token.equals("(")) {
        Group inner = flatten(tokens);
        first = text.isEmpty() ? inner : first;
        text.append('(').append(inner.text()).append(')');
      } else {
        operator = token.equals("AND") || token.equals("OR") ? token : operator;
        text.append(token);
      }
    }
    if (first != null
        && !operator.isEmpty()
        && first.operator().equals(operator)
        && text.indexOf(" " + operator + " ", first.text().length() + 2)
            == first.text().length() + 2) {
      text.deleteCharAt(first.text().length() + 1).deleteCharAt(0);
    }
    return new Group(text.toString(), operator);
  }
}
