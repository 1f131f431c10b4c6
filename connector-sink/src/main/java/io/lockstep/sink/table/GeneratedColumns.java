package io.lockstep.sink.table;

import io.lockstep.protocol.Shape;
import io.lockstep.scheduler.Change;
import io.lockstep.sink.config.Routes;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The target computes a generated column itself, so it must do so as the source does. */
final class GeneratedColumns {
  private static final Pattern QUALIFIER =
      Pattern.compile("(?:[a-z_]\\w*|\"[^\"]*\")\\.(?=[a-z_\"])");
  private static final Pattern CAST_OR_LAYOUT =
      Pattern.compile(
          "::(?:\\w+|\"[^\"]*\")(?: varying| precision| with(?:out)? time zone)?(?:\\(\\d+(?:,\\d+)?\\))?|[\\s()]");

  private GeneratedColumns() {}

  /**
   * Refuses a table whose expressions differ. The two servers may print an expression differently,
   * so one is compared strictly only when the source's has changed.
   */
  static void requireSame(
      Connection connection,
      Change change,
      TargetTable table,
      @Nullable Shape previous,
      Routes routes)
      throws SQLException {
    Shape shape = change.table().shape();
    for (Map.Entry<String, String> wanted : shape.definition().expressions().entrySet()) {
      TargetColumn column = table.columns().get(wanted.getKey());
      String before =
          previous == null ? null : previous.definition().expressions().get(wanted.getKey());
      if (column == null
          || !column.generated()
          || !routes.applies(shape, column.name())
          || wanted.getValue().equals(before)
          || areAlike(wanted.getValue(), column.expression(), before != null)) {
        continue;
      }
      String alter = "ALTER TABLE " + Evolution.familyOf(table, shape).sql();
      throw new Refusal(
          change,
          "the target generates column "
              + column.sql()
              + " as ("
              + column.expression()
              + "), and the source in another way."
              + " If the two mean the same, put the column in column.exclude.list. Otherwise run this on the target, and restart the task:\n"
              + alter
              + (connection.getMetaData().getDatabaseMajorVersion() >= 17
                  ? " ALTER " + column.sql() + " SET EXPRESSION AS (" + wanted.getValue() + ");"
                  : " DROP "
                      + column.sql()
                      + ", ADD "
                      + column.sql()
                      + " "
                      + column.exactSql()
                      + " GENERATED ALWAYS AS ("
                      + wanted.getValue()
                      + ") STORED;"));
    }
  }

  /** Schemas may be mapped, and wider columns change the casts. */
  static boolean areAlike(String one, String other, boolean strictly) {
    return essence(one, strictly).equals(essence(other, strictly));
  }

  private static String essence(String expression, boolean strictly) {
    String unqualified = QUALIFIER.matcher(expression).replaceAll("");
    return strictly ? unqualified : CAST_OR_LAYOUT.matcher(unqualified).replaceAll("");
  }
}
