package io.lockstep.cli.check;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.synchronous.NodeSchema;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** What would stop or slow a synchronous node, beside what its connectors refuse. */
public final class SynchronousFindings {
  private static final String COLUMNS =
      "SELECT "
          + NodeSchema.COLUMN
          + " FROM pg_attribute WHERE attrelid = to_regclass(?) AND attnum > 0 AND NOT attisdropped ORDER BY attname";

  private static final String CHECKS_OF_TIME =
"""
SELECT conname FROM pg_constraint WHERE contype = 'c' AND (conrelid = ?::oid OR contypid IN (SELECT atttypid FROM pg_attribute WHERE attrelid = ?::oid))
  AND pg_get_constraintdef(oid) ~* '[[:<:]](current_[a-z]+|localtime(stamp)?|session_user|now[(]|[a-z]+_timestamp[(][)])'""";

  private SynchronousFindings() {}

  /** Checks a node, and compares its tables with a peer's if one is given. */
  public static List<Finding> of(
      Connection node, @Nullable Connection peer, ReplicatedTables replicated) throws SQLException {
    Set<Finding> findings = new LinkedHashSet<>();
    for (PublishableTable table : replicated.tables(node)) {
      if (!Sql.anyTrue(
          node,
          "SELECT indisunique AND indpred IS NULL AND indexprs IS NULL FROM pg_index WHERE indrelid = ?::oid",
          table.oid())) {
        findings.add(
            Finding.warning(
                "source",
                "Table %s has no unique key, so each peer scans it for every round that updates or deletes in it."
                    .formatted(table.root()),
                ""));
      }
      for (String check : Sql.texts(node, CHECKS_OF_TIME, table.oid(), table.oid())) {
        findings.add(
            Finding.warning(
                "source",
                "Check %s on %s depends on the time or the session. Peers test it again, later and in UTC, and stop if it fails. Make it a trigger."
                    .formatted(check, table.root()),
                ""));
      }
      if (peer == null) {
        continue;
      } else if (!Sql.texts(node, COLUMNS, table.name().sql())
          .equals(Sql.texts(peer, COLUMNS, table.name().sql()))) {
        findings.add(
            Finding.problem(
                "target",
                "Table %s is missing, or has other columns than on the source. Make the nodes equal, and compare them with lockstep verify."
                    .formatted(table.name()),
                ""));
      }
      findings.addAll(
          NodeFindings.ofSequences(
              node,
              peer,
              table.root(),
              table.root(),
              "the second insert into " + table.root() + " would then fail"));
    }
    return List.copyOf(findings);
  }
}
