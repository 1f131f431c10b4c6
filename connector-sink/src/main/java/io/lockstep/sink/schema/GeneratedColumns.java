package io.lockstep.sink.schema;

import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.catalog.TableDefinition;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.TableChange;
import io.lockstep.sink.config.TableRouter;
import io.lockstep.sink.target.CannotApplyException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Checks that the target's generated columns have the source's expressions, since the target
 * computes their values itself.
 */
final class GeneratedColumns {
  private static final String NAME = "(?:[\\p{L}_][\\p{L}\\w$]*+|\"(?:[^\"]|\"\")*+\")";
  private static final Pattern TOKEN =
      Pattern.compile(
          "'(?:[^']|'')*+'|(?<cast>::(?:%1$s\\.)?%1$s(?: varying| precision)?(?:\\(\\d+(?:,\\d+)?\\))?(?: with(?:out)? time zone)?)|(?<schema>%1$s)\\.|(?<opens>%1$s?\\()|%1$s|[\\d.]+|\\S"
              .formatted(NAME));

  private GeneratedColumns() {}

  /**
   * Refuses a table whose expressions differ. The two servers may print an expression differently,
   * so one is compared strictly only when the source's has changed.
   */
  static void requireSame(
      Connection connection,
      TableChange change,
      TableDefinition table,
      @Nullable TableSchema previous,
      TableRouter router)
      throws SQLException {
    TableSchema schema = change.table().schema();
    for (Map.Entry<String, String> wanted : schema.definition().expressions().entrySet()) {
      ColumnDefinition column = table.columns().get(wanted.getKey());
      String before =
          previous == null ? null : previous.definition().expressions().get(wanted.getKey());
      if (column == null
          || !column.generated()
          || !router.applies(schema, column.name())
          || wanted.getValue().equals(before)
          || (before == null
              ? areAlike(wanted.getValue(), column.expression())
              : areSame(wanted.getValue(), column.expression(), router))) {
        continue;
      }
      String alter = "ALTER TABLE " + SchemaEvolver.familyOf(table, schema).sql();
      throw new CannotApplyException(
          change,
          "the target generates column "
              + column.sql()
              + " as ("
              + column.expression()
              + "), and the source in another way."
              + " If the two mean the same, put the column in column.exclude.list. Otherwise run this on the target, and restart the task:\n"
              + alter
              + (Sql.majorVersion(connection) >= 17
                  ? " ALTER " + column.sql() + " SET EXPRESSION AS (" + wanted.getValue() + ");"
                  : " DROP %s, ADD %s %s GENERATED ALWAYS AS (%s) STORED;"
                      .formatted(
                          column.sql(), column.sql(), column.exactSql(), wanted.getValue())));
    }
  }

  /** Whether two expressions are the same, as written or after {@code schema.map}. */
  static boolean areSame(String source, String target, TableRouter router) {
    Matcher token = TOKEN.matcher(source);
    return source.equals(target)
        || token
            .replaceAll(
                unused ->
                    Matcher.quoteReplacement(
                        token.group("schema") == null
                            ? token.group()
                            : router
                                    .inMappedSchema(
                                        new QualifiedName(
                                            token.group("schema").replace("\"", ""), ""))
                                    .schema()
                                + "."))
            .replace("\"", "")
            .equals(target.replace("\"", ""));
  }

  /** Whether two expressions differ only in schema names and in casts, which wider columns add. */
  static boolean areAlike(String one, String other) {
    return essence(TOKEN.matcher(one)).equals(essence(TOKEN.matcher(other)));
  }

  /**
   * The terms up to the next closing parenthesis. Parentheses round a single term are dropped,
   * since a cast adds them.
   */
  private static List<String> essence(Matcher token) {
    List<String> terms = new ArrayList<>();
    while (token.find() && !token.group().equals(")")) {
      String text = token.group();
      if (token.group("opens") != null) {
        List<String> inner = essence(token);
        terms.add(text.equals("(") && inner.size() == 1 ? inner.get(0) : text + inner);
      } else if (token.group("cast") == null && token.group("schema") == null) {
        terms.add(text);
      }
    }
    return terms;
  }
}
