package io.lockstep.protocol.speculation;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.RowEvent;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Speculative messages as JSON arrays that begin with their kind. One that is damaged, or of an
 * unknown kind, reads as an abort.
 */
public final class SpeculativeMessageCodec {
  private SpeculativeMessageCodec() {}

  public static String write(SpeculativeMessage message) {
    List<Object> json = List.of("abort");
    if (message instanceof SpeculativeMessage.Rows rows) {
      json =
          List.of(
              "rows",
              rows.schemas(),
              rows.rows().stream()
                  .map(row -> array(row.depth(), row.event().schemaId(), row.event()))
                  .toList());
    } else if (message instanceof SpeculativeMessage.EarlyCopy copy) {
      List<Long> ids = copy.rows().stream().map(RowEvent::schemaId).distinct().toList();
      json =
          List.of(
              "preview",
              copy.schemas(),
              copy.rows().stream().map(row -> array(0, ids.indexOf(row.schemaId()), row)).toList(),
              ids);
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

  private static List<?> array(int depth, long schemaIndex, RowEvent event) {
    return Arrays.<@Nullable Object>asList(
        depth,
        schemaIndex,
        event.op().name(),
        event.before() == null ? null : event.before().values(),
        event.after() == null ? null : event.after().values(),
        event.unchanged());
  }

  public static SpeculativeMessage read(String text) {
    try {
      List<Object> json = JSON.std.listFrom(text);
      return switch (String.valueOf(json.get(0))) {
        case "rows" -> new SpeculativeMessage.Rows(list(json.get(1)), rows(json));
        case "preview" -> earlyCopy(json);
        case "rollback" -> new SpeculativeMessage.Rollback((Integer) json.get(1));
        case "commit" -> new SpeculativeMessage.Commit((Integer) json.get(1));
        default -> new SpeculativeMessage.Abort();
      };
    } catch (IOException | RuntimeException e) {
      return new SpeculativeMessage.Abort();
    }
  }

  private static SpeculativeMessage earlyCopy(List<Object> json) {
    List<Number> ids = list(json.get(3));
    return new SpeculativeMessage.EarlyCopy(
        list(json.get(1)),
        rows(json).stream()
            .map(SpeculativeMessage.Nested::event)
            .map(event -> event.withSchemaId(ids.get((int) event.schemaId()).longValue()))
            .toList());
  }

  private static List<SpeculativeMessage.Nested> rows(List<Object> json) {
    List<List<Object>> rows = list(json.get(2));
    return rows.stream()
        .map(row -> new SpeculativeMessage.Nested((Integer) row.get(0), event(row)))
        .toList();
  }

  private static RowEvent event(List<Object> json) {
    return new RowEvent(
        RecordType.valueOf((String) json.get(2)),
        (Integer) json.get(1),
        row(json.get(3), List.of()),
        row(json.get(4), list(json.get(5))),
        "");
  }

  private static @Nullable Row row(@Nullable Object values, List<Integer> absent) {
    return values == null ? null : new Row(list(values).toArray(new String[0]), absent);
  }

  @SuppressWarnings(
      "unchecked") // An item of another type fails where it is used, which ends the speculation.
  private static <T> List<T> list(Object json) {
    return (List<T>) json;
  }
}
