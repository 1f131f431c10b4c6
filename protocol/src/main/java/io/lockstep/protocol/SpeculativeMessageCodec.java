package io.lockstep.protocol;

import com.fasterxml.jackson.jr.ob.JSON;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Hints as JSON arrays that begin with their kind. One of an unknown kind reads as an abort. */
public final class SpeculativeMessageCodec {
  private SpeculativeMessageCodec() {}

  public static String write(SpeculativeMessage message) {
    List<Object> json = List.of("abort");
    if (message instanceof SpeculativeMessage.Rows rows) {
      json = List.of("rows", rows.shapes(), arrays(rows));
    } else if (message instanceof SpeculativeMessage.Preview preview) {
      json =
          List.of("preview", preview.rows().shapes(), arrays(preview.rows()), preview.shapeIds());
    } else if (message instanceof SpeculativeMessage.Rollback rollback) {
      json = List.of("rollback", rollback.depth());
    } else if (message instanceof SpeculativeMessage.Commit commit) {
      json = List.of("commit", commit.rows());
    }
    try {
      return JSON.std.asString(json);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private static List<?> arrays(SpeculativeMessage.Rows rows) {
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
  public static SpeculativeMessage read(String text) {
    try {
      List<Object> json = JSON.std.listFrom(text);
      return switch (String.valueOf(json.get(0))) {
        case "rows" -> rows(json);
        case "preview" ->
            new SpeculativeMessage.Preview(
                SpeculativeMessageCodec.<Number>list(json.get(3)).stream()
                    .map(Number::longValue)
                    .toList(),
                rows(json));
        case "rollback" -> new SpeculativeMessage.Rollback((Integer) json.get(1));
        case "commit" -> new SpeculativeMessage.Commit((Integer) json.get(1));
        default -> new SpeculativeMessage.Abort();
      };
    } catch (IOException | RuntimeException e) {
      return new SpeculativeMessage.Abort();
    }
  }

  private static SpeculativeMessage.Rows rows(List<Object> json) {
    return new SpeculativeMessage.Rows(
        list(json.get(1)),
        SpeculativeMessageCodec.<List<Object>>list(json.get(2)).stream()
            .map(SpeculativeMessageCodec::row)
            .toList());
  }

  private static SpeculativeMessage.Row row(List<Object> json) {
    return new SpeculativeMessage.Row(
        (Integer) json.get(0),
        (Integer) json.get(1),
        RecordType.valueOf((String) json.get(2)),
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
