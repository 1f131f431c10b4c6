package io.lockstep.sink.debezium;

import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.scheduler.regroup.StreamMetadata;
import io.lockstep.sink.config.DebeziumLosses;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.config.TableRouter;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/** The row formats of a stream's tables. */
final class RowFormatCache {
  private record Known(
      ValueSchema envelope, List<String> columns, List<String> key, RowFormat format) {}

  private final StreamMetadata metadata;
  private final TableRouter router;
  private final TextConverters converters;
  private final DebeziumLosses losses;
  private final Function<QualifiedName, Map<String, ColumnDefinition>> targetColumns;
  private final Map<QualifiedName, Known> latest = new HashMap<>();

  RowFormatCache(
      SinkConfig config,
      StreamMetadata metadata,
      Function<QualifiedName, Map<String, ColumnDefinition>> targetColumns) {
    this.metadata = metadata;
    this.router = config.router();
    this.converters = new TextConverters(config);
    this.losses = new DebeziumLosses(config.debezium());
    this.targetColumns = targetColumns;
  }

  /**
   * The format of an envelope.
   *
   * @param row one of its rows, unless it is a truncate, which has no key either
   */
  @SuppressWarnings(
      "ReferenceEquality") // Each schema is read once; comparing their contents is slow.
  RowFormat of(
      QualifiedName table, ValueSchema envelope, @Nullable Object row, List<String> recordKey) {
    Known known = latest.get(table);
    boolean untyped = envelope.type().isEmpty();
    List<String> columns = untyped && row != null ? PayloadReader.names(row) : List.of();
    if (known != null
        && (row == null
            || (known.envelope() == envelope
                && known.columns().equals(columns)
                && known.key().equals(recordKey)))) {
      return known.format();
    }
    Map<String, ColumnDefinition> target = targetColumns.apply(router.target(table));
    Map<String, ValueSchema> fields =
        new LinkedHashMap<>(envelope.fields().getOrDefault("after", ValueSchema.UNTYPED).fields());
    columns.forEach(name -> fields.put(name, ValueSchema.UNTYPED));
    // A router that merges tables adds a field of its own to the key.
    List<String> key = recordKey.stream().filter(name -> !name.startsWith("__dbz__")).toList();
    RowFormat format = new RowFormat(table, fields, key, target, converters, losses, router);
    latest.put(table, new Known(envelope, columns, recordKey, format));
    metadata.learn(format.id, format.schema);
    return format;
  }
}
