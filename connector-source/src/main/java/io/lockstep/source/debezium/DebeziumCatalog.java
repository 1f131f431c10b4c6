package io.lockstep.source.debezium;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.debezium.DebeziumException;
import io.debezium.connector.common.CdcSourceTaskContext;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.connector.postgresql.PostgresSchema;
import io.debezium.connector.postgresql.PostgresValueConverter;
import io.debezium.connector.postgresql.TypeRegistry;
import io.debezium.connector.postgresql.connection.MessageDecoderContext;
import io.debezium.connector.postgresql.connection.PostgresConnection;
import io.debezium.connector.postgresql.connection.PostgresDefaultValueConverter;
import io.debezium.connector.postgresql.connection.pgoutput.PgOutputMessageDecoder;
import io.debezium.converters.custom.CustomConverterServiceProvider;
import io.debezium.relational.Column;
import io.debezium.relational.CustomConverterRegistry;
import io.debezium.relational.Key;
import io.debezium.relational.Table;
import io.debezium.relational.TableEditor;
import io.debezium.relational.TableId;
import io.debezium.relational.TableSchema;
import io.debezium.relational.TableSchemaBuilder;
import io.debezium.relational.mapping.ColumnMapper;
import io.debezium.relational.mapping.ColumnMappers;
import io.debezium.spi.topic.TopicNamingStrategy;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.config.SourceConnections;
import io.lockstep.source.wal.WalMessage;
import java.nio.ByteBuffer;
import java.sql.SQLException;
import java.util.List;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import org.postgresql.core.BaseConnection;

/**
 * A connection on which Debezium's classes describe tables and types, as they do in its own task.
 * It connects when it is first used.
 */
final class DebeziumCatalog extends PostgresConnection {
  /**
   * The wait for a table's defaults may be behind DDL that waits for this connector, so it has a
   * limit.
   */
  private static final String SETTINGS = "SET lock_timeout = '10s'; SET synchronous_commit = local";

  private static final String ANCESTORS =
      """
   WITH RECURSIVE up(oid) AS (SELECT ?::oid UNION SELECT inhparent FROM pg_catalog.pg_inherits JOIN up ON inhrelid = up.oid)
   SELECT nspname, relname FROM up JOIN pg_catalog.pg_class c USING (oid) JOIN pg_catalog.pg_namespace n ON n.oid = relnamespace WHERE c.oid <> ?::oid ORDER BY c.oid""";

  /** Keeps the table that Debezium's decoder has made of a Relation message. */
  private static final class DecodedTable extends PostgresSchema {
    @Nullable Table last;

    DecodedTable(
        CdcSourceTaskContext<PostgresConnectorConfig> task,
        PostgresDefaultValueConverter defaults,
        TopicNamingStrategy<TableId> names,
        PostgresValueConverter values,
        CustomConverterRegistry custom) {
      super(task, defaults, names, values, custom);
    }

    @Override
    public void applySchemaChangesForTable(int relationId, Table table) {
      last = table;
    }
  }

  /** What is made once the server's types are known. */
  private record Parts(
      PostgresDefaultValueConverter defaults,
      TableSchemaBuilder schemas,
      DecodedTable decoded,
      PgOutputMessageDecoder decoder) {}

  private final CdcSourceTaskContext<PostgresConnectorConfig> task;
  private final PostgresConnectorConfig settings;
  private final TopicNamingStrategy<TableId> names;
  private final ColumnMappers mappers;
  private @Nullable TypeRegistry types;
  private @Nullable Parts parts;

  DebeziumCatalog(
      CdcSourceTaskContext<PostgresConnectorConfig> task, TopicNamingStrategy<TableId> names) {
    super(new SourceConnections(task.getConfig()).forDebezium(), "lockstep source");
    this.task = task;
    this.settings = task.getConfig();
    this.names = names;
    this.mappers = ColumnMappers.create(settings);
  }

  /** Connects, the first time. */
  DebeziumCatalog open() throws SQLException {
    if (parts == null) {
      execute(SETTINGS);
      types = new TypeRegistry(this);
      PostgresValueConverter values =
          PostgresValueConverter.of(settings, getDatabaseCharset(), types);
      PostgresDefaultValueConverter defaults =
          new PostgresDefaultValueConverter(values, getTimestampUtils(), types);
      CustomConverterRegistry custom =
          new CustomConverterServiceProvider()
              .createService(task.getRawConfig(), settings.getServiceRegistry());
      DecodedTable decoded = new DecodedTable(task, defaults, names, values, custom);
      parts =
          new Parts(
              defaults,
              new TableSchemaBuilder(
                  values,
                  defaults,
                  settings.schemaNameAdjuster(),
                  custom,
                  settings.getSourceInfoStructMaker().schema(),
                  settings.getFieldNamer(),
                  false,
                  settings.getEventConvertingFailureHandlingMode()),
              decoded,
              new PgOutputMessageDecoder(new MessageDecoderContext(settings, decoded), this));
    }
    return this;
  }

  @Override
  public TypeRegistry getTypeRegistry() {
    return requireNonNull(types);
  }

  @Override
  public PostgresDefaultValueConverter getDefaultValueConverter() {
    return requireNonNull(parts).defaults();
  }

  BaseConnection driver() throws SQLException {
    return connection().unwrap(BaseConnection.class);
  }

  /** A table as Debezium has it while it streams. */
  Table streamed(WalMessage.Relation relation) throws SQLException {
    Parts made = requireNonNull(open().parts);
    try {
      made.decoder().processNotEmptyMessage(message(relation), unused -> {}, getTypeRegistry());
    } catch (InterruptedException e) {
      throw new IllegalStateException(
          "Only a processor is interrupted, and a Relation message calls none", e);
    }
    return requireNonNull(made.decoded().last);
  }

  /** Writes pgoutput's message again, since the decoder takes nothing else. */
  private static ByteBuffer message(WalMessage.Relation relation) {
    ByteBuffer out = ByteBuffer.allocate(512 * (1 + relation.fields().size()));
    out.put((byte) 'R')
        .putInt((int) relation.oid())
        .put(terminated(relation.name().schema()))
        .put(terminated(relation.name().name()));
    out.put((byte) relation.identity()).putShort((short) relation.fields().size());
    relation
        .fields()
        .forEach(
            field ->
                out.put((byte) 0)
                    .put(terminated(field.name()))
                    .putInt((int) field.type())
                    .putInt(field.modifier()));
    return out.flip();
  }

  private static byte[] terminated(String name) {
    return (name + '\0').getBytes(UTF_8);
  }

  /** A table as Debezium has it in a snapshot, with those of its columns that are among these. */
  Table snapshotted(QualifiedName name, List<String> available) throws SQLException {
    TableId id = SourceConfig.id(name);
    List<Column> columns =
        open()
            .getTableColumnsForDecoder(
                id, (catalog, schema, table, column) -> available.contains(column));
    TableEditor table = Table.editor().tableId(id).addColumns(columns);
    if (table.columns().size() < columns.size()) {
      throw new DebeziumException("its columns differ only by case");
    }
    List<String> key = readPrimaryKeyOrUniqueIndexNames(connection().getMetaData(), id);
    return table
        .setPrimaryKeyNames(
            key.stream().filter(column -> table.columnWithName(column) != null).toList())
        .create();
  }

  /** The tables that a table is a partition of, or inherits from. */
  List<QualifiedName> ancestors(long oid) throws SQLException {
    return Sql.query(open().connection(), ANCESTORS, Sql::name, oid, oid);
  }

  TableSchema schema(Table table, Predicate<String> captured) {
    return requireNonNull(parts)
        .schemas()
        .create(
            names,
            table,
            (catalog, schema, name, column) -> captured.test(column),
            mappers,
            settings.getKeyMapper());
  }

  List<Column> keyColumns(Table table) {
    return new Key.Builder(table).customKeyMapper(settings.getKeyMapper()).build().keyColumns();
  }

  /**
   * The rule that Debezium applies to a column. It takes the first that names the column under this
   * very table.
   */
  @Nullable ColumnMapper mapper(Table table, Column column) {
    return mappers.mapperFor(table.id(), column);
  }
}
