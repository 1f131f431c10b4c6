package io.lockstep.sink.stock;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.MessageCodec;
import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
import io.lockstep.sink.config.Routes;
import io.lockstep.sink.table.TargetColumn;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** How the rows of one table, under one schema and one key, become a shape and its text. */
final class RowFormat {

  private static final List<String> WIDENING =
      List.of("int2", "int4", "int8", "", "float4", "float8");
  private static final int NUMERIC_HEADER = 4;

  /** A column that is applied. */
  private record Slot(String name, Printer printer, Set<String> placeholders) {}

  final Shape shape;
  final long id;
  private final List<Slot> slots = new ArrayList<>();

  /**
   * Describes a table. The topics do not have the source's types, so a column takes the target's,
   * unless it is plain that that is too narrow.
   *
   * @throws IllegalArgumentException with the cause and the remedy, if a column cannot be read
   */
  RowFormat(
      Name table,
      Map<String, Form> fields,
      List<String> key,
      Map<String, TargetColumn> target,
      Printers printers,
      StockLosses losses,
      Routes routes) {
    Shape bare =
        new Shape(table, List.of(), Shape.Identity.NONE, List.of(), false, List.of(), List.of());
    List<Column> columns = new ArrayList<>();
    fields.forEach(
        (name, form) -> {
          if (routes.applies(bare) && (routes.applies(bare, name) || key.contains(name))) {
            columns.add(
                column(
                    name, form, key.isEmpty() || key.contains(name), target.get(name), printers));
          }
        });
    if (routes.applies(bare) && !fields.keySet().containsAll(key)) {
      throw new IllegalArgumentException(
          "the key "
              + key
              + " is not among the columns. Remove the transform or the column filter that causes this");
    }
    List<String> names = columns.stream().map(Column::name).toList();
    shape =
        new Shape(
            table,
            columns,
            key.isEmpty() ? Shape.Identity.FULL : Shape.Identity.KEY,
            key.stream().filter(names::contains).map(names::indexOf).toList(),
            false,
            List.of(),
            List.of());
    id = MessageCodec.shapeId(MessageCodec.write(shape));
    if (routes.applies(bare)) {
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
                      && routes.applies(bare, column.name()))
          .forEach(
              column -> losses.ofAbsentColumn(column.name(), column.base()).ifPresent(lost::add));
      if (!lost.isEmpty()) {
        throw new IllegalArgumentException(
            "stock Debezium may not carry table "
                + table
                + " exactly: "
                + String.join("; ", lost)
                + ". "
                + StockLosses.REMEDY);
      }
    }
  }

  private static boolean mayHideNull(Form form, @Nullable TargetColumn target) {
    return form.type().isEmpty()
        ? target != null && !target.notNull()
        : form.optional() && form.fallback() != null;
  }

  private Column column(
      String name,
      Form form,
      boolean identifying,
      @Nullable TargetColumn target,
      Printers printers) {
    Printer printer;
    try {
      printer = printers.of(form, target == null ? "" : target.base().name().name());
    } catch (IllegalArgumentException e) {
      throw new IllegalArgumentException("column " + Name.quote(name) + " " + e.getMessage(), e);
    }
    slots.add(new Slot(name, printer, printers.placeholders(printer)));
    Column.Type type =
        target == null || isNarrower(target.base(), printer, form) ? guess(printer) : target.base();
    // For a default such as now(), Debezium's schema has a zero that no row has.
    boolean constant =
        form.fallback() != null && Times.of(form.name()) == null && !form.name().equals("Uuid");
    return new Column(
        name,
        name,
        type,
        type,
        identifying,
        target != null && target.generated(),
        !form.optional(),
        constant ? printer.text().apply(requireNonNull(form.fallback())) : null);
  }

  private static Column.Type guess(Printer printer) {
    boolean extension = printer.type().matches("_?(hstore|vector|geometry|geography)");
    return new Column.Type(new Name(extension ? "public" : "pg_catalog", printer.type()), -1);
  }

  private static boolean isNarrower(Column.Type target, Printer printer, Form form) {
    int rank = WIDENING.indexOf(target.name().name());
    int needed = WIDENING.indexOf(printer.type());
    return (rank >= 0 && needed > rank && !WIDENING.subList(rank, needed).contains(""))
        || (target.name().name().equals("numeric")
            && target.modifier() >= 0
            && ((target.modifier() - NUMERIC_HEADER) & 0x7FF) < form.parameter("scale", 0));
  }

  /** A row's text. The columns that hold a placeholder are added to {@code unchanged}. */
  @Nullable String @Nullable [] row(@Nullable Object row, List<Integer> unchanged) {
    if (row == null) {
      return null;
    }
    @Nullable String[] values = new String[slots.size()];
    for (int i = 0; i < values.length; i++) {
      Slot slot = slots.get(i);
      Object value = Documents.get(row, slot.name());
      String text = value == null ? null : slot.printer().text().apply(value);
      if (text != null && text.length() < 1_024 && slot.placeholders().contains(text)) {
        unchanged.add(i);
      }
      values[i] = text;
    }
    return values;
  }
}
