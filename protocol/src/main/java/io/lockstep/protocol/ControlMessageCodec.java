package io.lockstep.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import org.jspecify.annotations.Nullable;

/**
 * Control messages as JSON objects, told apart by {@code "is"}. A reader ignores the fields and the
 * kinds of message that it does not know.
 */
public final class ControlMessageCodec {
  private ControlMessageCodec() {}

  /** The id of a table schema in stamps: a hash of its JSON from {@link #write}. Never 0. */
  public static long schemaId(String json) {
    return digest(json) | 1;
  }

  /** Eight bytes of a text's SHA-256, the same in every release. */
  public static long digest(String text) {
    try {
      return ByteBuffer.wrap(MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)))
          .getLong();
    } catch (NoSuchAlgorithmException e) {
      throw new IllegalStateException("Every JVM has SHA-256", e);
    }
  }

  public static String write(ControlMessage message) {
    Map<String, @Nullable Object> json = new TreeMap<>();
    if (message instanceof TableSchema schema) {
      json.put("is", "shape");
      json.put("table", name(schema.table()));
      json.put("columns", schema.columns().stream().map(ControlMessageCodec::column).toList());
      json.put("identity", schema.identity().name());
      json.put("primaryKey", schema.primaryKey());
      json.put("deferrableKey", schema.deferrableKey());
      json.put("computed", schema.computed());
      json.put("ancestors", schema.ancestors().stream().map(ControlMessageCodec::name).toList());
      json.put(
          "definition", schema.definition().oid() == 0 ? null : definition(schema.definition()));
    } else if (message instanceof ProblemList list) {
      json.put("is", "problems");
      json.put(
          "problems",
          list.problems().stream()
              .map(
                  problem ->
                      List.of(
                          problem.tables().stream().map(ControlMessageCodec::name).toList(),
                          problem.text()))
              .toList());
    } else if (message instanceof ServerIdentity server) {
      json.put("is", "origin");
      json.put("run", server.epoch());
      json.put("system", server.system());
      json.put("timeline", server.timeline());
      json.put("foreign", server.foreignTopics() ? true : null);
      json.put("node", server.node().isEmpty() ? null : server.node());
      json.put(
          "upgraded",
          server.upgraded().isEmpty()
              ? null
              : server.upgraded().entrySet().stream()
                  .map(each -> List.<Object>of(each.getKey(), each.getValue()))
                  .toList());
      json.put(
          "forks",
          server.forks().entrySet().stream().map(f -> List.of(f.getKey(), f.getValue())).toList());
    } else if (message instanceof VersionFloor floor) {
      json.put("is", "floor");
      json.put("micros", floor.micros());
    } else if (message instanceof DeliveryWatermark watermark) {
      json.put("is", "receipt");
      json.put("from", List.of(watermark.from().lsn(), watermark.from().sequence()));
      json.put("to", List.of(watermark.to().lsn(), watermark.to().sequence()));
      json.put(
          "offsets",
          watermark.lastOffsets().entrySet().stream()
              .map(o -> List.<Object>of(o.getKey().topic(), o.getKey().number(), o.getValue()))
              .toList());
    }
    return JsonValue.write(json);
  }

  private static Map<String, Object> definition(TableSchema.Definition definition) {
    Map<String, Object> json =
        new TreeMap<>(
            Map.of(
                "oid",
                definition.oid(),
                "ancestors",
                definition.ancestorOids(),
                "parents",
                definition.parentOids(),
                "expressions",
                new TreeMap<>(definition.expressions())
                    .entrySet().stream()
                        .map(each -> List.of(each.getKey(), each.getValue()))
                        .toList(),
                "bound",
                definition.bound()));
    if (!definition.numbers().isEmpty()) {
      json.put("numbers", definition.numbers());
    }
    return json;
  }

  private static List<String> name(QualifiedName name) {
    return List.of(name.schema(), name.name());
  }

  private static List<Object> type(Column.Type type) {
    return List.of(type.name().schema(), type.name().name(), type.modifier());
  }

  private static Map<String, @Nullable Object> column(Column column) {
    Map<String, @Nullable Object> json = new TreeMap<>();
    json.put("name", column.name());
    json.put("field", column.field());
    json.put("type", type(column.type()));
    json.put("base", type(column.base()));
    json.put("identifying", column.identifying());
    json.put("generated", column.generated());
    json.put("required", column.required());
    json.put("missing", column.missing());
    return json;
  }

  /** Reads a message, which is absent if it is of a kind that this release does not know. */
  public static Optional<ControlMessage> read(String text) {
    try {
      JsonValue json = JsonValue.parse(text);
      return switch (json.get("is").text()) {
        case "shape" -> Optional.of(readSchema(json));
        case "origin" -> Optional.of(readServer(json));
        case "receipt" -> Optional.of(readWatermark(json));
        case "floor" -> Optional.of(new VersionFloor(json.get("micros").number()));
        case "problems" ->
            Optional.of(
                new ProblemList(json.get("problems").each(ControlMessageCodec::readProblem)));
        default -> Optional.empty();
      };
    } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
      throw new IllegalArgumentException("its control message is damaged", e);
    }
  }

  private static TableSchema readSchema(JsonValue json) {
    return new TableSchema(
        readName(json.get("table")),
        json.get("columns").each(ControlMessageCodec::readColumn),
        TableSchema.Identity.valueOf(json.get("identity").text()),
        json.get("primaryKey").each(index -> (int) index.number()),
        json.get("deferrableKey").as(Boolean.class),
        json.get("computed").each(JsonValue::text),
        json.get("ancestors").each(ControlMessageCodec::readName),
        json.get("definition").value() == null
            ? TableSchema.Definition.UNKNOWN
            : readDefinition(json.get("definition")));
  }

  private static TableSchema.Definition readDefinition(JsonValue json) {
    Map<String, String> expressions = new HashMap<>();
    for (JsonValue pair : json.get("expressions").each(node -> node)) {
      expressions.put(pair.at(0).text(), pair.at(1).text());
    }
    return new TableSchema.Definition(
        json.get("oid").number(),
        json.get("ancestors").each(JsonValue::number),
        json.get("parents").each(JsonValue::number),
        expressions,
        json.get("bound").text(),
        json.get("numbers").value() == null
            ? List.of()
            : json.get("numbers").each(number -> (int) number.number()));
  }

  private static Problem readProblem(JsonValue json) {
    return new Problem(json.at(0).each(ControlMessageCodec::readName), json.at(1).text());
  }

  private static Column readColumn(JsonValue json) {
    JsonValue missing = json.get("missing");
    return new Column(
        json.get("name").text(),
        json.get("field").text(),
        readType(json.get("type")),
        readType(json.get("base")),
        json.get("identifying").as(Boolean.class),
        json.get("generated").as(Boolean.class),
        json.get("required").as(Boolean.class),
        missing.value() == null ? null : missing.text());
  }

  private static QualifiedName readName(JsonValue json) {
    return new QualifiedName(json.at(0).text(), json.at(1).text());
  }

  private static Column.Type readType(JsonValue json) {
    return new Column.Type(readName(json), (int) json.at(2).number());
  }

  private static ServerIdentity readServer(JsonValue json) {
    Map<Long, Long> forks = new HashMap<>();
    for (JsonValue fork : json.get("forks").each(node -> node)) {
      forks.put(fork.at(0).number(), fork.at(1).number());
    }
    Map<String, Long> upgraded = new HashMap<>();
    if (json.get("upgraded").value() != null) {
      json.get("upgraded")
          .each(node -> node)
          .forEach(system -> upgraded.put(system.at(0).text(), system.at(1).number()));
    }
    return new ServerIdentity(
        json.get("run").number(),
        json.get("system").text(),
        json.get("timeline").number(),
        forks,
        json.get("node").value() == null ? "" : json.get("node").text(),
        upgraded,
        json.get("foreign").value() != null);
  }

  private static DeliveryWatermark readWatermark(JsonValue json) {
    Map<KafkaPartition, Long> offsets = new HashMap<>();
    for (JsonValue last : json.get("offsets").each(node -> node)) {
      offsets.put(
          new KafkaPartition(last.at(0).text(), (int) last.at(1).number()), last.at(2).number());
    }
    return new DeliveryWatermark(
        readPosition(json.get("from")), readPosition(json.get("to")), offsets);
  }

  private static StreamPosition readPosition(JsonValue json) {
    return new StreamPosition(json.at(0).number(), json.at(1).number());
  }
}
