package io.lockstep.source.format;

import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.data.Envelope;
import io.debezium.relational.Table;
import io.debezium.relational.ValueConverter;
import io.debezium.schema.SchemaFactory;
import io.lockstep.protocol.Column;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.TableSchema;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.JsonText;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.sql.Types;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.UnaryOperator;
import org.apache.kafka.connect.data.Schema;
import org.apache.kafka.connect.data.SchemaBuilder;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;

/** Applies Debezium's filters, masks, keys and names to a relation. */
public final class TableFormatFactory {
  public static final Set<String> CHARACTER_TYPES =
      Set.of("text", "varchar", "bpchar", "name", "citext");

  /** A column of the relation, with what the catalog and Debezium make of it. */
  private record Known(
      int source,
      WalMessage.Field field,
      List<Column.Type> types,
      io.debezium.relational.Column debezium) {
    Column.Type base() {
      return types.get(types.size() - 1);
    }
  }

  private final SourceConfig config;
  private final PostgresConnectorConfig debezium;
  private final TopicNames topics;

  public TableFormatFactory(SourceConfig config) {
    this.config = config;
    this.debezium = config.debezium();
    this.topics = new TopicNames(config);
  }

  public TableFormat of(
      WalMessage.Relation relation,
      PublishedTable table,
      PublishedTableReader catalog,
      String topic)
      throws SQLException {
    List<QualifiedName> names = table.names();
    List<Known> all =
        known(relation, catalog).stream().filter(column -> table.carries(column.field())).toList();
    List<Known> kept = all.stream().filter(column -> isKept(relation, names, column)).toList();
    List<Known> primaryKey = primaryKey(table, all);
    boolean keptKey = !primaryKey.isEmpty() && kept.containsAll(primaryKey);
    boolean full = relation.identity() == 'f';
    boolean changedOnly = full && config.sendsChangedColumnsOnly();
    boolean byPrimaryKey = changedOnly && keptKey && !table.deferrableKey();

    String prefix = topics.schemaPrefix(relation.name());
    SchemaBuilder row = SchemaBuilder.struct().optional().name(schemaName(prefix + ".Value"));
    List<TableFormat.SentColumn> sentColumns = new ArrayList<>();
    List<Column> columns = new ArrayList<>();
    for (Known column : kept) {
      TableFormat.SentColumn sent = sentColumn(row, column, true, mask(names, column));
      Optional<PublishedTable.Attribute> today = table.attribute(column.field().name());
      sentColumns.add(sent);
      columns.add(
          new Column(
              column.field().name(),
              sent.field().name(),
              column.types().get(0),
              column.base(),
              byPrimaryKey ? primaryKey.contains(column) : column.field().identifying(),
              today.map(PublishedTable.Attribute::generated).orElse(false),
              today.map(PublishedTable.Attribute::required).orElse(false),
              sent.masked(today.map(PublishedTable.Attribute::missing).orElse(null))));
    }
    TableSchema.Identity identity =
        full && !byPrimaryKey
            ? TableSchema.Identity.FULL
            : columns.stream().anyMatch(Column::identifying)
                ? TableSchema.Identity.KEY
                : TableSchema.Identity.NONE;
    List<String> computed =
        table.attributes().stream()
            .filter(
                column ->
                    column.generated()
                        && !column.dropped()
                        && !column.sent()
                        && config.columns().captures(names, column.name()))
            .map(PublishedTable.Attribute::name)
            .toList();
    TableSchema schema =
        new TableSchema(
            relation.name(),
            columns,
            identity,
            keptKey ? primaryKey.stream().map(kept::indexOf).toList() : List.of(),
            table.deferrableKey(),
            computed,
            table.ancestors(),
            definition(table, columns));

    SchemaBuilder keySchema = SchemaBuilder.struct().name(schemaName(prefix + ".Key"));
    List<TableFormat.SentColumn> key = new ArrayList<>();
    for (Known column : recordKey(relation, table, all, primaryKey)) {
      if (kept.contains(column)) {
        key.add(sentColumn(keySchema, column, !primaryKey.contains(column), mask(names, column)));
      }
    }
    Schema rowSchema = row.build();
    Schema envelope =
        Envelope.defineSchema()
            .withName(schemaName(Envelope.schemaName(topic)))
            .withRecord(rowSchema)
            .withSource(debezium.getSourceInfoStructMaker().schema())
            .withTransaction(SchemaFactory.get().transactionBlockSchema())
            .build()
            .schema();
    String description = ControlMessageCodec.write(schema);
    return new TableFormat(
        schema,
        ControlMessageCodec.schemaId(description),
        description,
        topic,
        sentColumns,
        key,
        key.isEmpty() ? null : keySchema.build(),
        rowSchema,
        envelope,
        changedOnly,
        TableFormat.Selection.of(sentColumns));
  }

  private TableSchema.Definition definition(PublishedTable table, List<Column> columns) {
    Map<String, String> expressions = new HashMap<>();
    for (PublishedTable.Attribute column : table.attributes()) {
      if (column.expression() != null && config.columns().captures(table.names(), column.name())) {
        expressions.put(column.name(), column.expression());
      }
    }
    PublishedTable.Family family = table.family();
    // A bound has values of the partition key, which may be masked.
    boolean hides =
        table.attributes().stream()
            .anyMatch(column -> config.columns().hides(table.names(), column.name()));
    return new TableSchema.Definition(
        table.oid(),
        family.ancestorOids(),
        family.parentOids(),
        expressions,
        hides ? "" : family.bound(),
        config.capturesSchema()
            ? columns.stream().map(column -> table.number(column.name())).toList()
            : List.of());
  }

  private String schemaName(String name) {
    return debezium.schemaNameAdjuster().adjust(name);
  }

  private static List<Known> known(WalMessage.Relation relation, PublishedTableReader catalog)
      throws SQLException {
    List<Known> known = new ArrayList<>();
    for (int i = 0; i < relation.fields().size(); i++) {
      WalMessage.Field field = relation.fields().get(i);
      List<Column.Type> types = catalog.typeChain(field.type(), field.modifier());
      // Skip a column whose type has been dropped, since that dropped the column too.
      if (!types.isEmpty()) {
        Column.Type base = types.get(types.size() - 1);
        boolean characters = CHARACTER_TYPES.contains(base.name().name());
        known.add(
            new Known(
                i,
                field,
                types,
                io.debezium.relational.Column.editor()
                    .name(field.name())
                    .position(i + 1)
                    .type(base.name().name())
                    .jdbcType(characters ? Types.VARCHAR : Types.OTHER)
                    .length(
                        characters && base.modifier() > 4 ? base.modifier() - 4 : Integer.MAX_VALUE)
                    .optional(true)
                    .create()));
      }
    }
    return known;
  }

  private boolean isKept(WalMessage.Relation relation, List<QualifiedName> names, Known column) {
    boolean kept = config.columns().captures(names, column.field().name());
    if (!kept && column.field().identifying() && relation.identity() != 'f') {
      throw new ConnectException(
          "The column filters leave out %s, which identifies the rows of %s. Change column.include.list or column.exclude.list to keep it."
              .formatted(column.field().name(), relation.name()));
    }
    return kept;
  }

  /** The catalog's current primary key, or none if the relation lacks one of its columns. */
  private static List<Known> primaryKey(PublishedTable table, List<Known> all) {
    List<String> names =
        table.attributes().stream()
            .filter(column -> column.keyRank() > 0)
            .sorted(Comparator.comparingInt(PublishedTable.Attribute::keyRank))
            .map(PublishedTable.Attribute::name)
            .toList();
    List<Known> key = named(all, names);
    return key.size() == names.size() ? key : List.of();
  }

  private static List<Known> named(List<Known> all, List<String> names) {
    return names.stream()
        .flatMap(name -> all.stream().filter(column -> column.field().name().equals(name)))
        .toList();
  }

  /**
   * The Kafka key's columns: message.key.columns, or else the primary key, or the replica identity
   * index if a delete would lack the primary key's values.
   */
  private List<Known> recordKey(
      WalMessage.Relation relation, PublishedTable table, List<Known> all, List<Known> primaryKey) {
    for (QualifiedName name :
        debezium.getKeyMapper() == null ? List.<QualifiedName>of() : table.nameAndAncestors()) {
      List<io.debezium.relational.Column> chosen =
          debezium
              .getKeyMapper()
              .getKeyKolumns(
                  Table.editor()
                      .tableId(SourceConfig.id(name))
                      .addColumns(all.stream().map(Known::debezium).toList())
                      .create());
      if (chosen != null && !chosen.isEmpty()) {
        return named(all, chosen.stream().map(io.debezium.relational.Column::name).toList());
      }
    }
    boolean byIndex =
        relation.identity() == 'i'
            && (primaryKey.isEmpty()
                || !primaryKey.stream().allMatch(column -> column.field().identifying()));
    return byIndex
        ? all.stream().filter(column -> column.field().identifying()).toList()
        : primaryKey;
  }

  private @Nullable UnaryOperator<@Nullable String> mask(List<QualifiedName> names, Known column) {
    String name = column.field().name();
    Optional<String> problem =
        column.debezium().jdbcType() == Types.VARCHAR
            ? Optional.empty()
            : config.columns().unmaskable(names, name);
    if (problem.isPresent()) {
      throw new ConnectException(problem.get());
    }
    ValueConverter converter =
        config
            .columns()
            .mapper(names, name)
            .map(mapper -> mapper.create(column.debezium()))
            .orElse(null);
    return converter == null ? null : text -> (String) converter.convert(text);
  }

  private TableFormat.SentColumn sentColumn(
      SchemaBuilder struct,
      Known column,
      boolean optional,
      @Nullable UnaryOperator<@Nullable String> mask) {
    String name = debezium.getFieldNamer().fieldNameFor(column.debezium());
    while (struct.field(name) != null) {
      name += "_";
    }
    QualifiedName base = column.base().name();
    SchemaBuilder type =
        switch (base.schema().equals("pg_catalog") ? base.name() : "") {
          case "bool" -> SchemaBuilder.bool();
          case "int2" -> SchemaBuilder.int16();
          case "int4" -> SchemaBuilder.int32();
          case "int8" -> SchemaBuilder.int64();
          default -> SchemaBuilder.string();
        };
    struct.field(name, (optional ? type.optional() : type).build());
    return new TableFormat.SentColumn(
        column.source(),
        column.field().identifying(),
        struct.field(name),
        JsonText.quote(name) + ":",
        mask);
  }
}
