package io.lockstep.sink.stock;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.Name;
import io.lockstep.protocol.Shape;
import io.lockstep.sink.config.Routes;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.table.TargetColumn;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The row formats of a stream's tables. */
final class Formats {
  private record Known(Form envelope, List<String> columns, List<String> key, RowFormat format) {}

  private final Routes routes;
  private final Printers printers;
  private final StockLosses losses;
  private final Function<Name, Map<String, TargetColumn>> targetColumns;
  private final Map<Name, Known> latest = new HashMap<>();

  /** Other threads read this. */
  private final Map<Long, Shape> shapes = new ConcurrentHashMap<>();

  Formats(SinkConfig config, Function<Name, Map<String, TargetColumn>> targetColumns) {
    this.routes = config.routes();
    this.printers = new Printers(config);
    this.losses = new StockLosses(config.stock());
    this.targetColumns = targetColumns;
  }

  /**
   * The format of an envelope.
   *
   * @param row one of its rows, unless it is a truncate, which has no key either
   */
  @SuppressWarnings(
      "ReferenceEquality") // Each schema is read once; comparing their contents is slow.
  RowFormat of(Name table, Form envelope, @Nullable Object row, List<String> recordKey) {
    Known known = latest.get(table);
    boolean untyped = envelope.type().isEmpty();
    List<String> columns = untyped && row != null ? Documents.names(row) : List.of();
    if (known != null
        && (row == null
            || (known.envelope() == envelope
                && known.columns().equals(columns)
                && known.key().equals(recordKey)))) {
      return known.format();
    }
    Map<String, TargetColumn> target = targetColumns.apply(routes.target(table));
    Map<String, Form> fields =
        new LinkedHashMap<>(envelope.fields().getOrDefault("after", Form.UNTYPED).fields());
    columns.forEach(name -> fields.put(name, Form.UNTYPED));
    // A router that merges tables adds a field of its own to the key.
    List<String> key = recordKey.stream().filter(name -> !name.startsWith("__dbz__")).toList();
    RowFormat format = new RowFormat(table, fields, key, target, printers, losses, routes);
    latest.put(table, new Known(envelope, columns, recordKey, format));
    shapes.put(format.id, format.shape);
    return format;
  }

  Shape shape(long id) {
    return requireNonNull(shapes.get(id));
  }
}
