package io.lockstep.postgres.trigger;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlFile;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;

/** What a connector, known by its slot, asks of {@code lockstep.schema_log} and writes to it. */
public record SchemaLog(Connection connection, String slot) {
  public static final QualifiedName TABLE = new QualifiedName("lockstep", "schema_log");

  private static final String CATALOG_DIGEST = SqlFile.read(SchemaLog.class, "digest.sql");

  private static final String REASSIGNED = SqlFile.read(SchemaLog.class, "owners.sql");

  private static final String PUBLICATION_DIGEST =
      "(SELECT sum(hashtext(xmin::text)) FROM (SELECT xmin FROM pg_publication UNION ALL SELECT xmin FROM pg_depend WHERE refclassid = 'pg_publication'::regclass) written)";

  /** It changes when a trigger is disabled, even if that is enabled again. */
  private static final String TRIGGER_DIGEST =
      "(SELECT string_agg(xmin::text, ' ' ORDER BY evtname) FROM pg_event_trigger WHERE evtname LIKE 'lockstep\\_%')";

  private static final String LOG_DIGEST =
      "(SELECT concat(count(*), ' ', max(id)) FROM lockstep.schema_log)";

  /**
   * Logs that the schema has changed in a way that only the catalog shows, and returns the row's
   * id.
   */
  long addGap(String reason) throws SQLException {
    return Sql.number(
        connection,
        "INSERT INTO lockstep.schema_log VALUES (jsonb_build_object('gap', ?::text, 'changed', '[]'::jsonb)) RETURNING id",
        reason);
  }

  void rememberTriggers() throws SQLException {
    Sql.execute(
        connection, "UPDATE lockstep.schema_readers SET trigger_digest = " + TRIGGER_DIGEST);
  }

  /**
   * Logs a gap if the catalog has changed since the last call while the log has not, or if the
   * triggers were touched. It also deletes old rows, but never the last.
   *
   * @return a text that stays the same until the schema or a publication changes
   */
  public String checkForUnloggedChanges() throws SQLException {
    record Seen(
        String catalog,
        String log,
        String triggers,
        boolean unlogged,
        boolean known,
        String publications) {}
    Seen seen =
        Sql.first(
                connection,
                """
                SELECT catalog, log, triggers, catalog <> catalog_digest AND log = log_digest OR triggers <> trigger_digest,
                  (catalog, log, triggers) = (catalog_digest, log_digest, trigger_digest), %s
                FROM lockstep.schema_readers, (SELECT (%s), %s, %s OFFSET 0) now(catalog, log, triggers) WHERE slot = ?"""
                    .formatted(PUBLICATION_DIGEST, CATALOG_DIGEST, LOG_DIGEST, TRIGGER_DIGEST),
                row ->
                    new Seen(
                        row.getString(1),
                        row.getString(2),
                        row.getString(3),
                        row.getBoolean(4),
                        row.getBoolean(5),
                        row.getString(6)),
                slot)
            .orElseThrow(
                () -> new SQLTransientException("The event triggers were removed meanwhile"));
    if (!seen.known()) {
      // One transaction, so that no crash forgets the old digests without logging the gap.
      Sql.execute(connection, "BEGIN");
      try {
        String log = seen.log();
        if (Sql.anyTrue(connection, REASSIGNED, slot) || seen.unlogged()) {
          // The gap is counted at once, or it would pass for the command behind the next change.
          log =
              (Long.parseLong(log.split(" ", -1)[0]) + 1)
                  + " "
                  + addGap("a change of the schema fired no event trigger");
        }
        Sql.run(
            connection,
            "UPDATE lockstep.schema_readers SET catalog_digest = ?, log_digest = ?, trigger_digest = ? WHERE slot = ?",
            seen.catalog(),
            log,
            seen.triggers(),
            slot);
      } finally {
        if (!connection.isClosed()) {
          Sql.execute(connection, "COMMIT");
        }
      }
    }
    Sql.execute(
        connection,
        "DELETE FROM lockstep.schema_log WHERE logged_at < now() - interval '10 min' AND id < (SELECT max(id) FROM lockstep.schema_log)");
    return String.join(" ", seen.catalog(), seen.log(), seen.publications());
  }

  /**
   * Whether DDL has committed that a snapshot, as {@code pg_current_snapshot} prints it, does not
   * see.
   */
  public boolean hasGrownSince(String snapshot) throws SQLException {
    return Sql.anyTrue(
        connection,
        "SELECT true FROM lockstep.schema_log WHERE NOT pg_visible_in_snapshot(xact, ?::pg_snapshot) AND entry ->> 'tag' IS DISTINCT FROM 'REFRESH MATERIALIZED VIEW' LIMIT 1",
        parsable(snapshot));
  }

  /**
   * A slot's snapshot can have its xmin past its xmax, which the server prints but does not parse.
   * The xmin is what counts then.
   */
  static String parsable(String snapshot) {
    String[] parts = snapshot.split(":", -1);
    return Long.parseLong(parts[0]) > Long.parseLong(parts[1])
        ? parts[0] + ":" + parts[0] + ":"
        : snapshot;
  }

  /**
   * A sum of the catalog as this connection sees it. It also shows what fires no trigger, such as
   * REINDEX CONCURRENTLY.
   */
  public String catalogDigest() throws SQLException {
    return Sql.text(connection, CATALOG_DIGEST);
  }
}
