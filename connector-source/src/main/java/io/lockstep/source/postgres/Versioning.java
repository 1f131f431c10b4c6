package io.lockstep.source.postgres;

import static java.util.stream.Collectors.joining;

import io.lockstep.protocol.MessageCodec;
import io.lockstep.protocol.Name;
import io.lockstep.source.config.SourceConfig;
import java.sql.Connection;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.apache.kafka.connect.errors.ConnectException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Gives each captured table that has a primary key a table of versions, and a trigger that keeps
 * it.
 *
 * <p>Before a row is written, the trigger puts its version in the WAL as a message, so the next
 * change in the stream is the one that it belongs to. An insert may still come to nothing then, as
 * under ON CONFLICT, so its version only stands once the row is there. The triggers' names make
 * them the last to fire.
 */
public final class Versioning {
  private static final Logger LOG = LoggerFactory.getLogger(Versioning.class);

  /** The prefix of the message with the next change's version. */
  public static final String PREFIX = "lockstep.version";

  private static final String REGISTRY =
      "CREATE TABLE IF NOT EXISTS lockstep.versioned (relation regclass PRIMARY KEY, versions regclass NOT NULL, node text NOT NULL)";

  /**
   * Takes the table of versions, the key's columns, the same of OLD and of NEW, and the node's
   * name.
   */
  private static final String BODY =
      """
      #variable_conflict use_variable
      DECLARE
        lockstep_at bigint := (extract(epoch FROM clock_timestamp()) * 1000000)::bigint;
        lockstep_amounts text;
        lockstep_moves boolean;
      BEGIN
        IF TG_OP = 'TRUNCATE' THEN
          RAISE EXCEPTION 'TRUNCATE cannot converge between writable nodes' USING HINT = 'Use DELETE.', ERRCODE = 'feature_not_supported';
        END IF;
        lockstep_moves := TG_OP <> 'UPDATE' OR NOT record_image_eq(ROW(%3$s), ROW(%4$s));
        IF TG_WHEN = 'BEFORE' AND TG_OP <> 'DELETE' AND lockstep_moves THEN
          INSERT INTO %1$s AS v (%2$s, lockstep_next) VALUES (%4$s, lockstep_at) ON CONFLICT ON CONSTRAINT %6$s
          DO UPDATE SET lockstep_next = CASE
            -- An earlier row of this statement may have announced that version.
            WHEN v.lockstep_next > greatest(v.lockstep_time, extract(epoch FROM statement_timestamp()) * 1000000) THEN v.lockstep_next
            ELSE greatest(lockstep_at, v.lockstep_time + 1, v.lockstep_next + 1) END
          RETURNING v.lockstep_next, v.lockstep_carried INTO lockstep_at, lockstep_amounts;
        END IF;
        IF TG_OP <> 'INSERT' THEN
          INSERT INTO %1$s AS v (%2$s, lockstep_time, lockstep_node, lockstep_buried)
          VALUES (%3$s, lockstep_at, %5$s, CASE WHEN lockstep_moves THEN lockstep_at END) ON CONFLICT ON CONSTRAINT %6$s
          DO UPDATE SET lockstep_time = greatest(lockstep_at, v.lockstep_time + 1, v.lockstep_next + 1), lockstep_node = %5$s, lockstep_carried = '',
            lockstep_buried = CASE WHEN lockstep_moves THEN greatest(lockstep_at, v.lockstep_time + 1, v.lockstep_next + 1) END
          RETURNING v.lockstep_time INTO lockstep_at;
        END IF;
        IF TG_WHEN = 'AFTER' OR (TG_OP = 'UPDATE' AND lockstep_moves) THEN
          INSERT INTO %1$s AS v (%2$s) VALUES (%4$s) ON CONFLICT ON CONSTRAINT %6$s
          DO UPDATE SET lockstep_time = CASE TG_WHEN WHEN 'AFTER' THEN v.lockstep_next ELSE lockstep_at END,
            lockstep_node = %5$s, lockstep_carried = '', lockstep_buried = NULL
          WHERE TG_WHEN = 'BEFORE' OR v.lockstep_next > v.lockstep_time;
        END IF;
        IF TG_WHEN = 'BEFORE' THEN
          PERFORM pg_logical_emit_message(true, '%7$s', concat(lockstep_at, lockstep_amounts));
        END IF;
        IF TG_OP = 'DELETE' THEN
          RETURN OLD;
        END IF;
        RETURN NEW;
      END""";

  /**
   * Takes the name of the table of versions and of the function, the table, the key's columns, the
   * body, the key's constraint, and three values.
   */
  private static final String INSTALL =
      """
      CREATE TABLE IF NOT EXISTS %1$s (%3$s, lockstep_time bigint NOT NULL DEFAULT 0, lockstep_node text NOT NULL DEFAULT '',
        lockstep_next bigint NOT NULL DEFAULT 0, lockstep_buried bigint, lockstep_carried text NOT NULL DEFAULT '',
        CONSTRAINT %5$s_key PRIMARY KEY (%6$s)) WITH (fillfactor = 80);
      CREATE INDEX IF NOT EXISTS %5$s_buried ON %1$s (lockstep_buried) WHERE lockstep_buried IS NOT NULL;
      CREATE OR REPLACE FUNCTION %1$s() RETURNS trigger LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS %4$s;
      REVOKE ALL ON FUNCTION %1$s FROM PUBLIC;
      CREATE OR REPLACE TRIGGER "~lockstep_version" BEFORE INSERT OR UPDATE OR DELETE ON %2$s FOR EACH ROW EXECUTE FUNCTION %1$s();
      CREATE OR REPLACE TRIGGER "~lockstep_inserted" AFTER INSERT ON %2$s FOR EACH ROW EXECUTE FUNCTION %1$s();
      CREATE OR REPLACE TRIGGER "~lockstep_truncate" BEFORE TRUNCATE ON %2$s EXECUTE FUNCTION %1$s();
      INSERT INTO lockstep.versioned VALUES (%7$s, '%1$s', %8$s) ON CONFLICT (relation) DO UPDATE SET versions = excluded.versions, node = excluded.node;
      """;

  /**
   * Each table's key, and the body of the trigger that it has. A key that is generated is not known
   * in time.
   */
  private static final String KEYS =
      """
      SELECT array_agg(quote_ident(attname) ORDER BY attnum) AS names, t AS table_name,
        string_agg(concat(quote_ident(attname), ' ', format_type(atttypid, -1), ' COLLATE ' || nullif(attcollation, 0)::regcollation), ', ' ORDER BY attnum) AS columns,
        (SELECT prosrc FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid WHERE tgrelid = to_regclass(t) AND tgname = '~lockstep_version') AS body
      FROM unnest(?::text[]) t JOIN pg_constraint ON conrelid = to_regclass(t) AND contype = 'p' AND NOT condeferrable
      JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
      GROUP BY t HAVING bool_and(attgenerated = '')""";

  private static final String GRANTS =
      """
      GRANT USAGE ON SCHEMA lockstep TO %1$s; GRANT SELECT ON ALL TABLES IN SCHEMA lockstep TO %1$s;
      Then let the role of this node's sinks use that: GRANT ALL ON SCHEMA lockstep TO the_role; GRANT ALL ON ALL TABLES IN SCHEMA lockstep TO the_role;""";

  private final SourceConfig config;
  private final Connection connection;

  public Versioning(SourceConfig config, Connection connection) {
    this.config = config;
    this.connection = connection;
  }

  /**
   * Installs whatever is missing or out of date, if this source is a node. It waits for each
   * table's writers.
   */
  public void install() throws SQLException {
    if (config.node().isEmpty()) {
      return;
    }
    String[] tables =
        new Publication(config, connection)
            .captured().stream().map(table -> table.root().sql()).distinct().toArray(String[]::new);
    List<String> scripts =
        new ArrayList<>(Sql.query(connection, KEYS, this::script, (Object) tables));
    scripts.removeIf(String::isEmpty);
    if (scripts.isEmpty()) {
      return;
    }
    String first =
        (Sql.holds(connection, "SELECT true FROM pg_namespace WHERE nspname = 'lockstep'")
                ? ""
                : "CREATE SCHEMA IF NOT EXISTS lockstep;\n")
            + REGISTRY
            + ";\n";
    try {
      for (String script : scripts) {
        // A sink that installs its part of the schema takes the same lock.
        Sql.execute(
            connection,
            "SELECT set_config('lock_timeout', '2s', true), pg_advisory_xact_lock(1280527185, 0); "
                + first
                + script);
      }
      LOG.info("Node {} now keeps versions for {} more tables", config.node(), scripts.size());
    } catch (SQLException e) {
      if ("42501".equals(e.getSQLState())) {
        throw new ConnectException(
            "With node.name, each table needs a trigger that keeps its rows' versions, and this role may not install it: "
                + e.getMessage()
                + "\nRun this on the source as a role that may, and restart the task:\n"
                + first
                + String.join("", scripts)
                + GRANTS.formatted(Name.quote(Sql.text(connection, "SELECT current_user"))));
      }
      throw e;
    }
  }

  /**
   * A condition on a table's row that holds unless another node wrote it last. That node's stream
   * has the row, and a peer that got it from both would count its amounts twice.
   */
  String isOwnRow(CatalogTable table, String alias) throws SQLException {
    if (config.node().isEmpty()
        || !Sql.holds(connection, "SELECT to_regclass('lockstep.versioned') IS NOT NULL")) {
      return "true";
    }
    return Sql.query(
            connection,
            """
            SELECT versions, string_agg(format('v.%I = %I.%1$I', attname, ?::text), ' AND ') FROM lockstep.versioned
            JOIN pg_constraint ON conrelid = versions AND contype = 'p' JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
            WHERE relation = ?::oid GROUP BY versions""",
            row ->
                "NOT EXISTS (SELECT FROM "
                    + row.getString(1)
                    + " v WHERE "
                    + row.getString(2)
                    + " AND v.lockstep_node NOT IN ('', "
                    + Sql.literal(config.node())
                    + "))",
            alias,
            table.root() == 0 ? table.oid() : table.root())
        .stream()
        .findFirst()
        .orElse("true");
  }

  /** The SQL that a table still needs, if any. */
  private String script(ResultSet row) throws SQLException {
    List<String> key = List.of((String[]) row.getArray("names").getArray());
    String table = row.getString("table_name");
    String name =
        "versions_" + Long.toHexString(MessageCodec.digest(table + row.getString("columns")));
    Function<String, String> of =
        side -> key.stream().map(column -> side + column).collect(joining(", "));
    String body =
        BODY.formatted(
            "lockstep." + name,
            of.apply(""),
            of.apply("OLD."),
            of.apply("NEW."),
            Sql.literal(config.node()),
            name + "_key",
            PREFIX);
    return body.equals(row.getString("body"))
        ? ""
        : INSTALL.formatted(
            "lockstep." + name,
            table,
            row.getString("columns"),
            Sql.literal(body),
            name,
            of.apply(""),
            Sql.literal(table),
            Sql.literal(config.node()));
  }
}
