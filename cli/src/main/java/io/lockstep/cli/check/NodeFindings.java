package io.lockstep.cli.check;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.postgres.catalog.ColumnDefinition;
import io.lockstep.postgres.catalog.PrimaryKey;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import java.math.BigInteger;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;

/** What would keep two writable nodes from converging. */
public final class NodeFindings {
  /** The sequences that fill a column of one of a table's unique indexes. */
  private static final String SEQUENCES =
      """
      SELECT DISTINCT attname, seqrelid::regclass::text, seqincrement, seqmin, seqmax
      FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey)
      JOIN pg_sequence ON seqrelid = pg_get_serial_sequence(indrelid::regclass::text, attname)::regclass
        OR seqrelid IN (SELECT refobjid FROM pg_depend JOIN pg_attrdef d ON d.oid = objid WHERE classid = 'pg_attrdef'::regclass AND (adrelid, adnum) = (attrelid, attnum))
      WHERE indrelid = to_regclass(?) AND indisunique AND has_table_privilege(seqrelid, 'SELECT')""";

  private record Sequence(String column, String name, long step, long min, long max, long value) {
    /** Whether the two can give the same number. */
    boolean collidesWith(Sequence other) {
      return min <= other.max
          && other.min <= max
          && BigInteger.valueOf(value)
                  .subtract(BigInteger.valueOf(other.value))
                  .mod(BigInteger.valueOf(step).gcd(BigInteger.valueOf(other.step)))
                  .signum()
              == 0;
    }
  }

  private NodeFindings() {}

  public static List<Finding> of(Connection source, Connection target, ReplicatedTables replicated)
      throws SQLException {
    Set<Finding> findings = new LinkedHashSet<>();
    if (replicated.sinkConfig.latestWins() && replicated.sourceConfig.node().isEmpty()) {
      findings.add(
          Finding.problem(
              "source",
              "conflict.policy=latest-wins needs a node.name on the source connector.",
              ""));
    }
    for (PublishableTable table :
        replicated.sourceConfig.node().isEmpty()
            ? List.<PublishableTable>of()
            : replicated.tables(source)) {

      if (replicated.sinkConfig.latestWins()
          && PrimaryKey.of(source, List.of(table.root().sql())).isEmpty()) {
        findings.add(
            Finding.problem(
                "source",
                "Table "
                    + table.root()
                    + " needs a primary key that is neither deferrable nor generated, or it cannot converge.",
                ""));
      }
      if (replicated.sinkConfig.latestWins() && !table.fullIdentity()) {
        findings.add(
            Finding.problem(
                "source",
                "Table " + table.name() + " does not send its old rows, which latest-wins needs.",
                table.fullIdentitySql()));
      }
      for (ColumnDefinition column : replicated.columns(source, table)) {
        if (replicated
                .sinkConfig
                .additive()
                .getOrDefault(table.root(), Set.of())
                .contains(column.name())
            && !column.addsExactly()) {
          findings.add(
              Finding.problem(
                  "source",
                  "The additive column "
                      + column.sql()
                      + " of "
                      + table.root()
                      + " is "
                      + column.exactSql()
                      + ", whose sums depend on their order. Make it an integer or numeric on every node.",
                  ""));
        }
      }
      findings.addAll(
          ofSequences(
              source,
              target,
              table.root(),
              replicated.sinkConfig.router().target(table.root()),
              "two rows of " + table.root() + " would then be taken for one"));
    }
    return List.copyOf(findings);
  }

  /** Warns of the sequences that can fill a key of a table with the same number on both nodes. */
  static List<Finding> ofSequences(
      Connection source,
      Connection target,
      QualifiedName table,
      QualifiedName targetTable,
      String consequence)
      throws SQLException {
    List<Finding> findings = new ArrayList<>();
    for (Sequence own : sequences(source, table)) {
      for (Sequence other : sequences(target, targetTable)) {
        if (own.column().equals(other.column()) && own.collidesWith(other)) {
          findings.add(
              Finding.warning(
                  "source",
                  "Sequence %s can give the same %s on both nodes, and %s. Give each node its own last digit, as here:"
                      .formatted(own.name(), own.column(), consequence),
                  "ALTER SEQUENCE "
                      + own.name()
                      + " INCREMENT 10 RESTART "
                      + (Math.max(own.value(), other.value()) / 10 * 10 + 11)));
        }
      }
    }
    return findings;
  }

  private static List<Sequence> sequences(Connection connection, QualifiedName table)
      throws SQLException {
    return Sql.query(
        connection,
        SEQUENCES,
        row ->
            new Sequence(
                row.getString(1),
                row.getString(2),
                row.getLong(3),
                row.getLong(4),
                row.getLong(5),
                Long.parseLong(Sql.text(connection, "SELECT last_value FROM " + row.getString(2)))),
        table.sql());
  }
}
