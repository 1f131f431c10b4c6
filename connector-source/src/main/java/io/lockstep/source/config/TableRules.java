package io.lockstep.source.config;

import static java.util.Objects.requireNonNullElse;

import io.debezium.config.Configuration;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.util.Strings;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/** Which tables are captured, and which of their rows a load reads. */
public record TableRules(
    PostgresConnectorConfig debezium, Configuration settings, boolean foreignTopics) {
  /** The schema of Lockstep's own tables, which is never captured. */
  private static final String OWN_SCHEMA = "lockstep";

  /** The tables that pg_repack works in. They last minutes, and have types that a target lacks. */
  private static final Pattern REPACK_TABLE = Pattern.compile("repack\\.[a-z]+_\\d+");

  /** Whether the filters take a table. A partition goes with the tables that it is part of. */
  public boolean captures(QualifiedName table, List<QualifiedName> ancestors) {
    List<QualifiedName> family = Stream.concat(Stream.of(table), ancestors.stream()).toList();
    if (Set.of(OWN_SCHEMA, "information_schema").contains(table.schema())
        || REPACK_TABLE.matcher(SourceConfig.id(table).identifier()).matches()) {
      return false;
    }
    if (foreignTopics && passes(table)) {
      return true; // Debezium judges a partition by its own name alone.
    }
    return debezium.tableIncludeList() != null
        ? family.stream().anyMatch(this::passes)
        : family.stream().allMatch(this::passes);
  }

  /** Whether a table is logged and passes the filters. */
  public boolean captures(PublishableTable table) {
    return table.logged() && captures(table.name(), table.ancestors()) && !leavesToPostgis(table);
  }

  /** Whether the filters take this very name. */
  public boolean passes(QualifiedName table) {
    return debezium.getTableFilters().dataCollectionFilter().isIncluded(SourceConfig.id(table));
  }

  public List<PublishableTable> capturedTables(Connection source) throws SQLException {
    return PublishableTable.all(source).stream().filter(this::captures).toList();
  }

  /** Whether every table is captured, whatever its name. */
  public boolean capturesEveryTable() {
    return Stream.of(
            debezium.schemaIncludeList(),
            debezium.schemaExcludeList(),
            debezium.tableIncludeList(),
            debezium.tableExcludeList())
        .allMatch(Objects::isNull);
  }

  /**
   * Whether a table is PostGIS's {@code spatial_ref_sys}, and is left out although it passes the
   * filters.
   */
  public boolean leavesToPostgis(PublishableTable table) {
    return table.postgis() && leavesOutSpatialRefSys() && captures(table.name(), List.of());
  }

  /**
   * Whether PostGIS's own {@code spatial_ref_sys}, which the extension fills on a target too, is
   * left out.
   */
  public boolean leavesOutSpatialRefSys() {
    return settings.getBoolean(SourceConfig.IGNORE_BUILTIN, true);
  }

  /** Whether the initial load copies a captured table's rows, given its name and its ancestors'. */
  public boolean loads(List<QualifiedName> names) {
    List<String> patterns = debezium.getDataCollectionsToBeSnapshotted();
    return patterns.isEmpty()
        || patterns.stream()
            .map(pattern -> Pattern.compile(pattern.strip(), Pattern.CASE_INSENSITIVE))
            .anyMatch(
                pattern ->
                    names.stream()
                        .anyMatch(
                            name -> pattern.matcher(SourceConfig.id(name).identifier()).matches()));
  }

  /** Finds the query that the user gave for a table's rows in a snapshot. */
  public Function<QualifiedName, Optional<String>> snapshotQueries() {
    var queries = debezium.getSnapshotSelectOverridesByTable();
    return table -> Optional.ofNullable(queries.get(SourceConfig.id(table)));
  }

  /**
   * The order in which Debezium snapshots tables: by their pattern in table.include.list, and then
   * by name.
   */
  public Comparator<QualifiedName> snapshotOrder() {
    List<Pattern> patterns =
        Strings.listOfRegex(
            requireNonNullElse(debezium.tableIncludeList(), ".*"), Pattern.CASE_INSENSITIVE);
    return Comparator.<QualifiedName>comparingLong(
            table ->
                patterns.stream()
                    .takeWhile(
                        pattern -> !pattern.matcher(SourceConfig.id(table).identifier()).matches())
                    .count())
        .thenComparing(SourceConfig::id);
  }

  /** The table filters and the publication's name as text, to detect a change in them. */
  public String filters() {
    return Arrays.asList(
            debezium.schemaIncludeList(),
            debezium.schemaExcludeList(),
            debezium.tableIncludeList(),
            debezium.tableExcludeList(),
            debezium.publicationName())
        .toString();
  }
}
