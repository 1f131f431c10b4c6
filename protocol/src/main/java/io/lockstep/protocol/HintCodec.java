package io.lockstep.protocol;

import com.fasterxml.jackson.jr.ob.JSON;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Hints as JSON arrays that begin with their kind. One of an unknown kind reads as an abort. */
public final class HintCodec {
  private HintCodec() {}

  public static String write(Hint hint) {
    List<Object> json = List.of("abort");
    if (hint instanceof Hint.Rows rows) {
      json = List.of("rows", rows.shapes(), arrays(rows));
    } else if (hint instanceof Hint.Preview preview) {
      json =
          List.of("preview", preview.rows().shapes(), arrays(preview.rows()), preview.shapeIds());
    } else if (hint instanceof Hint.Rollback rollback) {
      json = List.of("rollback", rollback.depth());
    } else if (hint instanceof Hint.Commit commit) {
      json = List.of("commit", commit.rows());
    }
    try {
      return JSON.std.asString(json);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static List<?> arrays(Hint.Rows rows) {
    return rows.rows().stream()
        .map(
            row ->
                Arrays.<@Nullable Object>asList(
                    row.depth(),
                    row.shape(),
                    row.op().name(),
                    row.before(),
                    row.after(),
                    row.unchanged()))
        .toList();
  }

  /** Reads a hint. A damaged one is an abort too. */
  public static Hint read(String text) {
    try {
      List<Object> json = JSON.std.listFrom(text);
      return switch (String.valueOf(json.get(0))) {
        case "rows" -> rows(json);
        case "preview" ->
            new Hint.Preview(
                HintCodec.<Number>list(json.get(3)).stream().map(Number::longValue).toList(),
                rows(json));
        case "rollback" -> new Hint.Rollback((Integer) json.get(1));
        case "commit" -> new Hint.Commit((Integer) json.get(1));
        default -> new Hint.Abort();
      };
    } catch (IOException | RuntimeException e) {
      return new Hint.Abort();
    }
  }

  private static Hint.Rows rows(List<Object> json) {
    return new Hint.Rows(
        list(json.get(1)),
        HintCodec.<List<Object>>list(json.get(2)).stream().map(HintCodec::row).toList());
  }

  private static Hint.Row row(List<Object> json) {
    return new Hint.Row(
        (Integer) json.get(0),
        (Integer) json.get(1),
        Op.valueOf((String) json.get(2)),
        list(json.get(3)),
        list(json.get(4)),
        list(json.get(5)));
  }

  @SuppressWarnings(
      "unchecked") // An item of another type fails where it is used, which ends the speculation.
  private static <T> List<T> list(Object json) {
    return (List<T>) json;
  }
}
