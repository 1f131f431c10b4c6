package io.lockstep.source.multimaster;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.catalog.PrimaryKey;
import io.lockstep.postgres.catalog.PublishableTable;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.SchemaMigrator;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.kafka.connect.errors.ConnectException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Installs a node's triggers. On captured tables with a primary key they record row versions; on
 * the others they only mark writes as local.
 */
final class VersionTriggerInstaller {
  private static final Logger LOG = LoggerFactory.getLogger(VersionTriggerInstaller.class);

  private static final String TRIGGERS =
      """
      SELECT t, proname, prosrc FROM unnest(?::text[]) t JOIN pg_trigger ON tgrelid = to_regclass(t) AND tgname = ?
      JOIN pg_proc p ON p.oid = tgfoid WHERE pronamespace = to_regnamespace('lockstep') AND proname ~ '^(versions_[0-9a-f]+|local_write)$'""";

  private static final String GRANTS =
      """
      GRANT USAGE ON SCHEMA lockstep TO %1$s; GRANT SELECT ON ALL TABLES IN SCHEMA lockstep TO %1$s;
      Then let the role of this node's sinks use that: GRANT ALL ON SCHEMA lockstep TO the_role; GRANT ALL ON ALL TABLES IN SCHEMA lockstep TO the_role;""";

  /** The function that a trigger of ours calls. */
  private record Trigger(String function, String body) {}

  private final SourceConfig config;
  private final Connection connection;

  VersionTriggerInstaller(SourceConfig config, Connection connection) {
    this.config = config;
    this.connection = connection;
  }

  /** Installs whatever is missing or out of date. It waits for each table's writers. */
  void install() throws SQLException {
    List<String> scripts = scripts();
    if (scripts.isEmpty()) {
      return;
    }
    String first =
        (CatalogReader.hasSchema(connection, "lockstep")
                ? ""
                : "CREATE SCHEMA IF NOT EXISTS lockstep;\n")
            + VersionTriggerSql.REGISTRY;
    try {
      for (String script : scripts) {

        Sql.execute(
            connection,
            "SELECT set_config('lock_timeout', '2s', true), %s; %s%s"
                .formatted(SchemaMigrator.LOCK, first, script));
      }
      LOG.info("Node {} has installed the triggers of {} tables", config.node(), scripts.size());
    } catch (SQLException e) {
      if ("42501".equals(e.getSQLState())) {
        throw new ConnectException(
            "With node.name, each table needs a trigger that keeps its rows' versions, and this role may not install it: "
                + e.getMessage()
                + "\nRun this on the source as a role that may, and restart the task:\n"
                + first
                + String.join("", scripts)
                + GRANTS.formatted(Sql.role(connection)));
      }
      throw e;
    }
  }

  /** The SQL for each table that still needs any. */
  private List<String> scripts() throws SQLException {
    Map<String, String> roots = new LinkedHashMap<>();
    for (PublishableTable table : config.tables().capturedTables(connection)) {
      roots.put(table.name().sql(), table.root().sql());
    }
    Map<String, Trigger> installed = triggers(Set.copyOf(roots.values()), "~lockstep_version");
    Map<String, PrimaryKey> keys = PrimaryKey.of(connection, Set.copyOf(roots.values()));
    List<String> keyless =
        roots.keySet().stream().filter(table -> !keys.containsKey(roots.get(table))).toList();
    Set<String> marked = triggers(keyless, "~lockstep_local").keySet();
    List<String> all =
        new ArrayList<>(
            keyless.stream()
                .filter(table -> !marked.contains(table))
                .map(VersionTriggerSql::markLocal)
                .toList());
    roots.keySet().removeAll(triggers(roots.keySet(), "~lockstep_truncate").keySet());
    for (Map.Entry<String, PrimaryKey> each : keys.entrySet()) {
      String table = each.getKey();
      List<String> unguarded =
          roots.keySet().stream().filter(member -> table.equals(roots.get(member))).toList();
      all.add(script(table, each.getValue(), installed.get(table), unguarded));
    }
    all.removeIf(String::isEmpty);
    return all;
  }

  /**
   * The SQL that a table still needs. {@code unguarded} lists those of it and its partitions that
   * lack the TRUNCATE trigger.
   */
  private String script(
      String table, PrimaryKey key, @Nullable Trigger trigger, List<String> unguarded)
      throws SQLException {
    if (trigger != null) {
      // Keep the version table if only the table's name or its key's types have changed.
      VersionTriggerSql kept = new VersionTriggerSql(table, key, trigger.function(), config.node());
      if (trigger.body().equals(kept.body())) {
        return kept.refuseTruncate(unguarded);
      }
      PrimaryKey stored = PrimaryKey.of(connection, List.of(kept.versions())).get(kept.versions());
      if (stored != null && stored.columns("").equals(key.columns(""))) {
        return kept.retype(stored) + kept.install() + kept.refuseTruncate(unguarded);
      }
    }
    VersionTriggerSql fresh =
        new VersionTriggerSql(table, key, freshName(table, key), config.node());
    return fresh.install() + fresh.refuseTruncate(unguarded);
  }

  /** Names a new version table. The OID is hashed in, so a reused name gets no old versions. */
  private String freshName(String table, PrimaryKey key) throws SQLException {
    String oid = Sql.text(connection, "SELECT to_regclass(?)::oid", table);
    return "versions_"
        + Long.toHexString(ControlMessageCodec.digest(table + oid + key.definitions()));
  }

  private Map<String, Trigger> triggers(Collection<String> tables, String name)
      throws SQLException {
    return Sql.map(
        connection,
        TRIGGERS,
        row -> row.getString(1),
        row -> new Trigger(row.getString(2), row.getString(3)),
        tables.toArray(String[]::new),
        name);
  }

  /**
   * A condition on a table's row that holds unless another node wrote it last. That node's stream
   * has the row, and a peer that got it from both would count its additive columns twice.
   */
  String isOwnRow(PublishedTable table, String alias) throws SQLException {
    String root = table.nameAndAncestors().get(table.ancestors().size()).sql();
    Trigger trigger = triggers(List.of(root), "~lockstep_version").get(root);
    PrimaryKey key = trigger == null ? null : PrimaryKey.of(connection, List.of(root)).get(root);
    return trigger == null || key == null
        ? "true"
        : "NOT EXISTS (SELECT FROM lockstep.%s v WHERE %s AND v.lockstep_node NOT IN ('', %s))"
            .formatted(trigger.function(), key.same("v", alias), Sql.literal(config.node()));
  }
}
