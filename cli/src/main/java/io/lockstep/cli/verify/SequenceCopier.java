package io.lockstep.cli.verify;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.config.TableRouter;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** Gives the target's sequences the source's values, which the stream does not carry. */
public final class SequenceCopier {
  private static final String ALL =
      """
      SELECT n.nspname, s.relname, tn.nspname, t.relname, a.attname FROM pg_class s JOIN pg_namespace n ON n.oid = s.relnamespace
      LEFT JOIN pg_depend d ON d.classid = 'pg_class'::regclass AND d.objid = s.oid AND d.refclassid = 'pg_class'::regclass AND d.deptype IN ('a', 'i')
      LEFT JOIN pg_class t ON t.oid = d.refobjid LEFT JOIN pg_namespace tn ON tn.oid = t.relnamespace
      LEFT JOIN pg_attribute a ON a.attrelid = t.oid AND a.attnum = d.refobjsubid
      WHERE s.relkind = 'S' AND s.relpersistence <> 't' AND n.nspname <> 'lockstep' ORDER BY 1, 2""";

  /** The sequences copied, and those that the target lacks. None is ever moved back. */
  public record Outcome(List<String> copied, List<String> missing) {}

  private record Sequence(
      QualifiedName name, @Nullable QualifiedName table, @Nullable String column) {}

  private record State(long last, boolean called) {}

  private SequenceCopier() {}

  public static Outcome copy(
      Connection source, Connection target, ReplicatedTables replicatedTables) throws SQLException {
    Set<QualifiedName> replicated = new HashSet<>();
    PublishableTable.all(source).stream()
        .filter(replicatedTables::passesFilters)
        .forEach(table -> replicated.addAll(List.of(table.name(), table.root())));
    Outcome outcome = new Outcome(new ArrayList<>(), new ArrayList<>());
    for (Sequence sequence :
        Sql.query(
            source,
            ALL,
            row ->
                new Sequence(
                    new QualifiedName(row.getString(1), row.getString(2)),
                    row.getString(4) == null
                        ? null
                        : new QualifiedName(row.getString(3), row.getString(4)),
                    row.getString(5)))) {
      if (sequence.table() != null && !replicated.contains(sequence.table())) {
        continue;
      }
      String twin = twin(target, sequence, replicatedTables.sinkConfig.router());
      if (twin != null) {
        outcome.copied().add(sequence.name().toString());
        advance(target, twin, state(source, sequence.name().sql()));
      } else if (replicated.stream()
          .anyMatch(table -> table.schema().equals(sequence.name().schema()))) {
        outcome.missing().add(sequence.name().toString());
      }
    }
    return outcome;
  }

  /**
   * The target's sequence, as SQL: the one that the same column owns, or else the one of the same
   * name.
   */
  private static @Nullable String twin(Connection target, Sequence sequence, TableRouter router)
      throws SQLException {
    return Sql.text(
        target,
        """
        SELECT coalesce((SELECT pg_get_serial_sequence(attrelid::regclass::text, attname) FROM pg_attribute WHERE attrelid = to_regclass(?) AND attname = ?),
          (SELECT seqrelid::regclass::text FROM pg_sequence WHERE seqrelid = to_regclass(?)))""",
        sequence.table() == null ? null : router.target(sequence.table()).sql(),
        sequence.column(),
        router.inMappedSchema(sequence.name()).sql());
  }

  private static State state(Connection connection, String sequence) throws SQLException {
    return Sql.query(
            connection,
            "SELECT last_value, is_called FROM " + sequence,
            row -> new State(row.getLong(1), row.getBoolean(2)))
        .get(0);
  }

  private static void advance(Connection target, String sequence, State wanted)
      throws SQLException {
    State own = state(target, sequence);
    Sql.run(
        target,
        "SELECT setval(seqrelid, ?, ?) FROM pg_sequence WHERE seqrelid = ?::regclass AND (NOT ? OR sign(seqincrement) = ?)",
        wanted.last(),
        wanted.called(),
        sequence,
        own.called(),
        Long.compare(wanted.last(), own.last()));
  }
}
