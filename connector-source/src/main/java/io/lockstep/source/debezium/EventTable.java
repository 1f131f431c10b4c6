package io.lockstep.source.debezium;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.connector.postgresql.PostgresType;
import io.debezium.connector.postgresql.UnchangedToastedReplicationMessageColumn;
import io.debezium.connector.postgresql.connection.pgoutput.PgOutputReplicationMessage;
import io.debezium.relational.Column;
import io.debezium.relational.Table;
import io.debezium.relational.TableSchema;
import io.debezium.relational.mapping.ColumnMapper;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import io.lockstep.source.config.ColumnRules;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.TableFormatFactory;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Types;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseStatement;
import org.postgresql.core.Field;
import org.postgresql.core.Oid;
import org.postgresql.core.Tuple;

/**
 * How one table's rows become the values that Debezium's converters take. The capture thread owns
 * it.
 */
final class EventTable {
  /**
   * One column.
   *
   * @param source its index in a row
   * @param mask what hides its text, if Debezium's own rule would not
   * @param unchanged Debezium's mark for a TOASTed value that the server did not send
   */
  private record Input(
      Column column,
      int source,
      PostgresType type,
      UnaryOperator<@Nullable String> mask,
      Object unchanged) {
    @Nullable String text(Row row) {
      return mask.apply(row.get(source));
    }
  }

  /** An event would show a hidden column. No setting for failures passes over that. */
  static final class ExposureException extends ConnectException {
    ExposureException(String message) {
      super(message + " Then restart the task.");
    }
  }

  final TableSchema schema;
  final String topic;
  private final DebeziumCatalog catalog;
  private final Table table;
  private final List<Input> inputs = new ArrayList<>();
  private final boolean includesUnknown;
  private final List<Column> key;
  private final Set<String> unknownLabels = new HashSet<>();

  /**
   * A result set whose one row is {@link #fetched}, since Debezium's snapshot takes values only
   * from the driver.
   */
  private @Nullable ResultSet results;

  private final Tuple fetched;

  /**
   * Applies the column filters and masks.
   *
   * @param fields the names of a row's values
   * @param names every name under which the rows can be read
   */
  EventTable(
      SourceConfig config,
      DebeziumCatalog catalog,
      Table table,
      List<String> fields,
      List<QualifiedName> names,
      String topic) {
    ColumnRules rules = config.columns();
    this.catalog = catalog;
    this.table = table;
    this.topic = topic;
    this.includesUnknown =
        config.settings().getBoolean(PostgresConnectorConfig.INCLUDE_UNKNOWN_DATATYPES);
    this.schema = catalog.schema(table, column -> rules.captures(names, column));
    this.key = catalog.keyColumns(table);
    for (Column column : table.columns()) {
      if (key.contains(column) && rules.hides(names, column.name())) {
        throw new ExposureException(
            "A filter or a mask hides column %s of %s, which Debezium's keys would have in clear. Take it out of that setting, or choose another key with message.key.columns."
                .formatted(column.name(), table.id()));
      }
      if (key.contains(column)
          || schema.valueSchema().field(config.debezium().getFieldNamer().fieldNameFor(column))
              != null) {
        inputs.add(input(rules, column, fields.indexOf(column.name()), names));
      }
    }
    this.fetched = new Tuple(inputs.size());
  }

  private Input input(ColumnRules rules, Column column, int source, List<QualifiedName> names) {
    PostgresType type = catalog.getTypeRegistry().get(table.id().schema(), column.typeName());
    ColumnMapper applied = catalog.mapper(table, column);
    boolean isText = TableFormatFactory.CHARACTER_TYPES.contains(type.getRootType().getName());
    rules
        .unmaskable(names, column.name())
        .filter(problem -> !isText)
        .ifPresent(
            problem -> {
              throw new ExposureException(problem);
            });
    boolean covered =
        Set.of(Types.CHAR, Types.VARCHAR).contains(column.jdbcType())
            && rules
                .mapper(names, column.name())
                .filter(wanted -> wanted.getClass().isInstance(applied))
                .isPresent();
    UnaryOperator<@Nullable String> mask =
        covered || !isText
            ? text -> text
            : rules.mask(names, column.name(), column.length() > 0 ? column.length() + 4 : -1);
    return new Input(
        column,
        source,
        type,
        mask,
        new UnchangedToastedReplicationMessageColumn(
                column.name(),
                type,
                requireNonNullElse(column.typeExpression(), column.typeName()),
                column.isOptional())
            .getValue(null, false));
  }

  /** Whether a change takes a key away: it is a delete, or an update of the key. */
  boolean removesKey(@Nullable Row before, @Nullable Row after) {
    return before != null
        && !key.isEmpty()
        && (after == null
            || keyInputs()
                .anyMatch(
                    input ->
                        after.has(input.source()) && !before.sameValue(input.source(), after)));
  }

  /** A row with its key's values alone. */
  Row keyOf(Row row) {
    @Nullable String[] values = new String[row.size()];
    keyInputs().forEach(input -> values[input.source()] = row.get(input.source()));
    return new Row(values);
  }

  private Stream<Input> keyInputs() {
    return inputs.stream().filter(input -> key.contains(input.column()));
  }

  /**
   * Reads an enum's labels again if a row has a new one, and says whether it did. The schema lists
   * them, so it is then out of date.
   */
  boolean refreshesLabels(@Nullable Row row) {
    boolean refreshed = false;
    for (Input input : inputs) {
      String label = row != null && input.type().isEnumType() ? row.get(input.source()) : null;
      if (label != null
          && !input.type().getEnumValues().contains(label)
          && unknownLabels.add(label)) {
        refreshed |=
            catalog
                .getTypeRegistry()
                .refresh(input.type().getOid())
                .getEnumValues()
                .contains(label);
      }
    }
    return refreshed;
  }

  /**
   * The values of a tuple from the WAL. One that the server did not send is taken from {@code old},
   * if that has it.
   */
  @Nullable Object @Nullable [] streamed(@Nullable Row row, @Nullable Object @Nullable [] old) {
    if (row == null) {
      return null;
    }
    @Nullable Object[] values = new Object[table.columns().size()];
    for (Input input : inputs) {
      Column column = input.column();
      int at = column.position() - 1;
      if (row.has(input.source())) {
        values[at] =
            PgOutputReplicationMessage.getValue(
                column.name(),
                input.type(),
                column.typeExpression(),
                input.text(row),
                catalog::driver,
                includesUnknown,
                catalog.getTypeRegistry());
      } else {
        values[at] = old != null && old[at] != null ? old[at] : input.unchanged();
      }
    }
    return values;
  }

  /** The values of a snapshot's row. */
  @Nullable Object[] snapshotted(Row row) throws SQLException {
    if (results == null) {
      // The driver would take a refcursor for a cursor, and fetch from it.
      Field[] fields =
          inputs.stream()
              .map(Input::column)
              .map(
                  column ->
                      new Field(
                          column.name(),
                          column.nativeType() == Oid.REF_CURSOR ? Oid.TEXT : column.nativeType()))
              .toArray(Field[]::new);
      results =
          catalog
              .driver()
              .createStatement()
              .unwrap(BaseStatement.class)
              .createDriverResultSet(fields, List.of(fetched));
      results.next();
    }
    @Nullable Object[] values = new Object[table.columns().size()];
    for (int i = 0; i < inputs.size(); i++) {
      Input input = inputs.get(i);
      String text = input.text(row);
      if (text != null) {
        fetched.set(i, text.getBytes(UTF_8));
        values[input.column().position() - 1] =
            catalog.getColumnValue(results, i + 1, input.column(), table);
      }
    }
    return values;
  }
}
