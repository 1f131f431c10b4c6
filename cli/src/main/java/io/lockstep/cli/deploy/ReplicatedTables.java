package io.lockstep.cli.deploy;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.catalog.PublicationQuery;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.catalog.TableNames;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/**
 * Which of the source's tables and columns a stream replicates, and where to, by its connectors'
 * own filters.
 */
public final class ReplicatedTables {

  public final SourceConfig sourceConfig;
  public final SinkConfig sinkConfig;
  public final String sourceRole;

  public ReplicatedTables(ConnectorSpec source, ConnectorSpec sink) {
    this.sourceConfig = new SourceConfig(source.config());
    this.sinkConfig = SinkConfig.of(sink.config());
    this.sourceRole = source.config().getOrDefault("database.user", "");
  }

  /** The tables that hold replicated rows. */
  public List<PublishableTable> tables(Connection source) throws SQLException {
    return sourceConfig.tables().capturedTables(source).stream()
        .filter(table -> sinkConfig.router().applies(table.nameAndAncestors()))
        .toList();
  }

  /**
   * Whether both connectors' filters take a table. An unlogged one may pass, although its rows are
   * not replicated.
   */
  public boolean passesFilters(PublishableTable table) {
    return sourceConfig.tables().captures(table.name(), table.ancestors())
        && sinkConfig.router().applies(table.nameAndAncestors());
  }

  /** A table's replicated columns, as the source has them. */
  public List<ColumnDefinition> columns(Connection source, PublishableTable table)
      throws SQLException {
    List<QualifiedName> names = namesForColumnRules(source, table);
    return CatalogReader.columns(source, table.name()).values().stream()
        .filter(column -> replicates(table, names, column.name()))
        .toList();
  }

  /** What masks or truncates each of a table's columns that is changed so. */
  public Map<String, UnaryOperator<@Nullable String>> masks(
      Connection source, PublishableTable table) throws SQLException {
    Map<String, UnaryOperator<@Nullable String>> masks = new HashMap<>();
    List<QualifiedName> names = namesForColumnRules(source, table);
    for (ColumnDefinition column :
        sourceConfig.columns().isEmpty() ? List.<ColumnDefinition>of() : columns(source, table)) {
      if (sourceConfig.columns().hides(names, column.name())
          && Sql.anyTrue(
              source,
              "SELECT typcategory = 'S' FROM pg_type WHERE oid = ?::regtype",
              column.baseSql())) {
        masks.put(
            column.name(),
            sourceConfig.columns().mask(names, column.name(), column.base().modifier()));
      }
    }
    return masks;
  }

  /**
   * What the publication sends of a table.
   *
   * @param rowFilter a condition in SQL
   * @param columns its column list, or none if it has none
   */
  public record Terms(String rowFilter, List<String> columns) {}

  /** The terms of each table that the publication sends only some rows or columns of. */
  public Map<QualifiedName, Terms> terms(Connection source) throws SQLException {
    return Sql.map(
        source,
        "SELECT * FROM (SELECT n.nspname, c.relname, "
            + PublicationQuery.terms(source)
            + PublicationQuery.from(source)
            + ") members WHERE listed OR row_filter IS NOT NULL",
        Sql::name,
        row ->
            new Terms(
                requireNonNullElse(row.getString("row_filter"), "true"),
                row.getBoolean("listed") ? Sql.list(row, "published") : List.of()),
        sourceConfig.publication());
  }

  /** The names by which the source's column filters and masks can match a table. */
  public List<QualifiedName> namesForColumnRules(Connection source, PublishableTable table)
      throws SQLException {
    return sourceConfig.columns().isEmpty()
        ? table.nameAndAncestors()
        : TableNames.relatives(source, table.oid(), false);
  }

  public boolean replicates(
      PublishableTable table, List<QualifiedName> namesForColumnRules, String column) {
    return sourceConfig.columns().captures(namesForColumnRules, column)
        && sinkConfig.router().applies(table.nameAndAncestors(), column);
  }

  /** The columns of a table's replica identity, or else of its primary key. */
  public static List<String> key(Connection source, QualifiedName table) throws SQLException {
    return Sql.texts(
        source,
        """
        SELECT attname FROM (SELECT * FROM pg_index WHERE indrelid = to_regclass(?) AND (indisreplident OR indisprimary) ORDER BY indisreplident DESC LIMIT 1) i,
        unnest((indkey::int2[])[0 : indnkeyatts - 1]) WITH ORDINALITY k(attnum, place) JOIN pg_attribute a USING (attnum)
        WHERE attrelid = indrelid ORDER BY place""",
        table.sql());
  }

  /** The existing target table that a table's name maps to, or else its nearest ancestor's. */
  public Optional<QualifiedName> destination(Connection target, PublishableTable table)
      throws SQLException {
    for (QualifiedName name :
        table.nameAndAncestors().stream().map(sinkConfig.router()::target).toList()) {
      if (CatalogReader.exists(target, name)) {
        return Optional.of(name);
      }
    }
    return Optional.empty();
  }

  /** Reads a name as SQL would, with {@code public} as the default schema. */
  public static QualifiedName resolve(Connection source, String given) throws SQLException {
    return TableNames.withPartitions(source, given.getBytes(UTF_8), "UTF8").stream()
        .findFirst()
        .orElseThrow(
            () ->
                new CommandException(
                    "The source has no table "
                        + given
                        + ". Name it as SQL would, such as shop.\"Orders\"."))
        .name();
  }
}
