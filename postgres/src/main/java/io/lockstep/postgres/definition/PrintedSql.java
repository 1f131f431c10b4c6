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

  /** A quoted text, which is passed over, or the array that IN gives for varchar. */
  private static final Pattern QUOTED_OR_IN_LIST =
      Pattern.compile(
          "'[^']*+'|\"[^\"]*+\"|\\((ARRAY\\[(?:(?:'[^']*+')++::character varying(?:, )?+)++])\\)::text\\[]");

  /** Text in parentheses, and the AND or OR that joins its terms, if one does. */
  private record Group(String text, String operator) {}

  private PrintedSql() {}

  static boolean areAlike(String one, String other) {
    return canonical(one).equals(canonical(other));
  }

  /**
   * Adds casts that do nothing but keep the parser from making the two changes to expressions, so
   * that a copy prints the same text as the original.
   */
  static String reprintable(String sql) {
    String cast =
        !sql.contains("(ARRAY[")
            ? sql
            : QUOTED_OR_IN_LIST
                .matcher(sql)
                .replaceAll(
                    match ->
                        Matcher.quoteReplacement(
                            match.group(1) == null
                                ? match.group()
                                : "(" + match.group(1) + "::character varying[])::text[]"));
    return cast.contains(") AND ") || cast.contains(") OR ")
        ? regroup(TOKEN.matcher(cast), true).text()
        : cast;
  }

  private static String canonical(String sql) {
    String cast = ARRAY_CAST.matcher(sql).replaceAll(PrintedSql::castElements);
    return regroup(TOKEN.matcher(ALIAS_OF_CAST.matcher(cast).replaceAll("$1")), false).text();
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
   * gives, to {@code (a AND b AND c)}; or with {@code keeps}, casts the inner group so that the
   * parser does not.
   */
  private static Group regroup(Matcher tokens, boolean keeps) {
    StringBuilder text = new StringBuilder();
    Group first = null;
    String operator = "";
    while (tokens.find() && !tokens.group().equals(")")) {
      String token = tokens.group();
      if (token.equals("(")) {
        Group inner = regroup(tokens, keeps);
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
      if (keeps) {
        text.insert(first.text().length() + 2, "::boolean");
      } else {
        text.deleteCharAt(first.text().length() + 1).deleteCharAt(0);
      }
    }
    return new Group(text.toString(), operator);
  }
}
