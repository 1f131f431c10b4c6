package io.lockstep.sink.synchronous;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlFile;
import io.lockstep.postgres.synchronous.NodeSchema;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.synchronous.TableRows;
import io.lockstep.scheduler.synchronous.NetRows;
import io.lockstep.sink.target.WaitingException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * What the apply must know of one of the node's tables.
 *
 * @param version changes with any DDL that matters here
 * @param key the comparisons that find a row by a unique key, or none
 * @param foreignKeys for each foreign key, the comparisons that find a row's parent
 */
record NodeTable(
    QualifiedName name,
    String version,
    List<Attribute> attributes,
    List<Comparison> key,
    List<List<Comparison>> foreignKeys) {
  private static final String COMPARISONS = SqlFile.read(NodeTable.class, "comparisons.sql");

  /** Selects those of the named tables that have the node's trigger, with their versions. */
  private static final String VERSIONS =
      """
      SELECT nspname, relname, concat(c.oid, ' ', c.xmin,
        ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0),
        ARRAY(SELECT xmin FROM pg_constraint WHERE conrelid = c.oid), ARRAY(SELECT xmin FROM pg_index WHERE indrelid = c.oid))
      FROM unnest(?::text[]) name JOIN pg_class c ON c.oid = to_regclass(name) JOIN pg_namespace n ON n.oid = relnamespace
      WHERE EXISTS (SELECT FROM pg_trigger WHERE tgrelid = c.oid AND tgname = '~lockstep_commit')""";

  /**
   * A column.
   *
   * @param definition its name and type, as a proposal has them
   * @param fixed whether it is an identity that no UPDATE can set
   */
  record Attribute(String name, String definition, boolean generated, boolean fixed) {}

  /**
   * Compares a column of the table {@code found}, whose alias is {@code t}, with a value of one of
   * this table's.
   */
  record Comparison(
      long number, String found, String column, String beforeValue, String afterValue) {
    String sql(String row) {
      return beforeValue + "(" + row + ")." + QualifiedName.quote(column) + afterValue;
    }
  }

  /**
   * Reads those of the wanted tables that are not known, or have changed. A foreign key that went
   * unnoticed could leave an orphan.
   */
  static void refresh(
      Connection connection, Map<QualifiedName, NodeTable> known, Set<QualifiedName> wanted)
      throws SQLException {
    Map<QualifiedName, String> versions =
        Sql.map(
            connection,
            VERSIONS,
            Sql::name,
            row -> row.getString(3),
            (Object) wanted.stream().map(QualifiedName::sql).toArray(String[]::new));
    for (QualifiedName name : wanted) {
      String version = versions.get(name);
      NodeTable table = known.get(name);
      if (version == null) {
        throw new WaitingException(
            "this node to have table %s, and its source connector's filters to take it"
                .formatted(name));
      } else if (table == null || !table.version().equals(version)) {
        known.put(name, read(connection, name, version));
      }
    }
  }

  private static NodeTable read(Connection connection, QualifiedName name, String version)
      throws SQLException {
    List<Attribute> attributes =
        Sql.query(
            connection,
            "SELECT attname, "
                + NodeSchema.COLUMN
                + ", attgenerated <> '', attidentity = 'a' FROM pg_attribute WHERE attrelid = ?::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum",
            row ->
                new Attribute(
                    row.getString(1), row.getString(2), row.getBoolean(3), row.getBoolean(4)),
            name.sql());
    Map<Long, List<Comparison>> keys =
        Sql.query(
                connection,
                COMPARISONS,
                row ->
                    new Comparison(
                        row.getLong(1),
                        row.getString(2),
                        row.getString(3),
                        row.getString(4),
                        row.getString(5)),
                name.sql())
            .stream()
            .collect(groupingBy(Comparison::number, TreeMap::new, Collectors.toList()));
    List<Comparison> key = requireNonNullElse(keys.remove(0L), List.of());
    return new NodeTable(name, version, attributes, key, List.copyOf(keys.values()));
  }

  /**
   * The net effect of some transactions' rows. It waits unless they have this table's columns, in
   * any order.
   */
  NetRows net(List<TableRows> written) {
    List<String> columns = attributes.stream().map(Attribute::definition).toList();
    List<TableRows.RowPair> changes = new ArrayList<>();
    for (TableRows rows : written) {
      if (!rows.columns().equals(columns)
          && !Set.copyOf(rows.columns()).equals(Set.copyOf(columns))) {
        throw new WaitingException(
            "table %s on this node to have the columns that a peer wrote: %s"
                .formatted(name, String.join(", ", rows.columns())));
      }
      changes.addAll(rows.changesFor(columns));
    }
    Set<String> keyNames = key.stream().map(Comparison::column).collect(toSet());
    return NetRows.of(
        changes,
        indexes(attribute -> keyNames.contains(attribute.name())),
        indexes(Attribute::fixed));
  }

  private List<Integer> indexes(Predicate<Attribute> wanted) {
    return IntStream.range(0, attributes.size())
        .filter(i -> wanted.test(attributes.get(i)))
        .boxed()
        .toList();
  }
}
