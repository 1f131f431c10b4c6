package io.lockstep.sink.debezium;

import static java.util.Objects.requireNonNull;

import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.protocol.TableSchema;
import io.lockstep.sink.config.DebeziumLosses;
import io.lockstep.sink.config.TableRouter;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Converts one table's Debezium rows to text, and derives their table schema. There is one for each
 * value schema and key.
 */
final class RowFormat {

  private static final List<String> WIDENING =
      List.of("int2", "int4", "int8", "", "float4", "float8");
  private static final int NUMERIC_HEADER = 4;

  /** A column that is applied. */
  private record Field(String name, TextConverter converter, Set<String> placeholders) {}

  final TableSchema schema;
  final long id;
  private final List<Field> applied = new ArrayList<>();

  /**
   * Describes a table. The topics do not have the source's types, so a column takes the target's,
   * unless it is plain that that is too narrow.
   *
   * @throws IllegalArgumentException with the cause and the remedy, if a column cannot be read
   */
  RowFormat(
      QualifiedName table,
      Map<String, ValueSchema> fields,
      List<String> key,
      Map<String, ColumnDefinition> target,
      TextConverters converters,
      DebeziumLosses losses,
      TableRouter router) {
    List<QualifiedName> line = List.of(table);
    List<Column> columns = new ArrayList<>();
    fields.forEach(
        (name, schema) -> {
          if (router.applies(line) && (router.applies(line, name) || key.contains(name))) {
            columns.add(
                column(
                    name,
                    schema,
                    key.isEmpty() || key.contains(name),
                    target.get(name),
                    converters));
          }
        });
    if (router.applies(line) && !fields.keySet().containsAll(key)) {
      throw new IllegalArgumentException(
          "the key %s is not among the columns. Remove the transform or the column filter that causes this"
              .formatted(key));
    }
    List<String> names = columns.stream().map(Column::name).toList();
    schema =
        new TableSchema(
            table,
            columns,
            key.isEmpty() ? TableSchema.Identity.FULL : TableSchema.Identity.KEY,
            key.stream().filter(names::contains).map(names::indexOf).toList(),
            false,
            List.of(),
            List.of());
    id = ControlMessageCodec.schemaId(ControlMessageCodec.write(schema));
    if (router.applies(line)) {
      List<String> lost = new ArrayList<>(losses.ofStream().stream().toList());
      for (Column column : columns) {
        losses
            .ofColumn(
                column.name(),
                column.base(),
                mayHideNull(requireNonNull(fields.get(column.name())), target.get(column.name())))
            .ifPresent(lost::add);
      }
      target.values().stream()
          .filter(
              column ->
                  !fields.isEmpty()
                      && !fields.containsKey(column.name())
                      && !column.generated()
                      && router.applies(line, column.name()))
          .forEach(
              column -> losses.ofAbsentColumn(column.name(), column.base()).ifPresent(lost::add));
      if (!lost.isEmpty()) {
        throw new IllegalArgumentException(
            "stock Debezium may not carry table %s exactly: %s. %s"
                .formatted(table, String.join("; ", lost), DebeziumLosses.REMEDY));
      }
    }
  }

  private static boolean mayHideNull(ValueSchema schema, @Nullable ColumnDefinition target) {
    return schema.type().isEmpty()
        ? target != null && !target.notNull()
        : schema.optional() && schema.fallback() != null;
  }

  private Column column(
      String name,
      ValueSchema schema,
      boolean identifying,
      @Nullable ColumnDefinition target,
      TextConverters converters) {
    TextConverter converter;
    try {
      converter = converters.of(schema, target == null ? "" : target.base().name().name());
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException(
          "column " + QualifiedName.quote(name) + " " + e.getMessage(), e);
    }
    applied.add(new Field(name, converter, converters.placeholders(converter)));
    Column.Type type =
        target == null || isNarrower(target.base(), converter, schema)
            ? guess(converter)
            : target.base();
    // For a default such as now(), Debezium's schema has a zero that no row has.
    boolean constant =
        schema.fallback() != null
            && TemporalConverters.of(schema.name()) == null
            && !schema.name().equals("Uuid");
    return new Column(
        name,
        name,
        type,
        type,
        identifying,
        target != null && target.generated(),
        !schema.optional(),
        constant ? converter.text().apply(requireNonNull(schema.fallback())) : null);
  }

  private static Column.Type guess(TextConverter converter) {
    boolean extension = converter.type().matches("_?(hstore|vector|geometry|geography)");
    return new Column.Type(
        new QualifiedName(extension ? "public" : "pg_catalog", converter.type()), -1);
  }

  private static boolean isNarrower(
      Column.Type target, TextConverter converter, ValueSchema schema) {
    int rank = WIDENING.indexOf(target.name().name());
    int needed = WIDENING.indexOf(converter.type());
    return (rank >= 0 && needed > rank && !WIDENING.subList(rank, needed).contains(""))
        || (target.name().name().equals("numeric")
            && target.modifier() >= 0
            && ((target.modifier() - NUMERIC_HEADER) & 0x7FF) < schema.parameter("scale", 0));
  }

  /**
   * A row as text. If it {@code mayLack} values, the columns that hold a placeholder are absent.
   */
  @Nullable Row row(@Nullable Object row, boolean mayLack) {
    if (row == null) {
      return null;
    }
    List<Integer> unchanged = new ArrayList<>(0);
    @Nullable String[] values = new String[applied.size()];
    for (int i = 0; i < values.length; i++) {
      Field field = applied.get(i);
      Object value = PayloadReader.get(row, field.name());
      String text = value == null ? null : field.converter().text().apply(value);
      if (mayLack && text != null && text.length() < 1_024 && field.placeholders().contains(text)) {
        unchanged.add(i);
      }
      values[i] = text;
    }
    return new Row(values, unchanged);
  }
}
