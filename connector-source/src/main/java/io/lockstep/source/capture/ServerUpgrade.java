package io.lockstep.source.capture;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Lsn;
import io.lockstep.protocol.ServerIdentity;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.catalog.SourcePublication;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.schema.CapturedTables;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Recognises a server that pg_upgrade has made from the one that an offset is of. From PostgreSQL
 * 17 it keeps a slot, and only if that has consumed every change. The new slot starts a little
 * later in the WAL, and the catalog's rows are new, but tables keep their OIDs and files.
 */
public record ServerUpgrade(SourceConfig config, Connection connection) {
  /**
   * Whether the slot is as pg_upgrade leaves it: with its failover flag, and at the start of a new
   * WAL segment. One that somebody has made again afterwards would lack the changes before it.
   */
  private static final String KEPT =
      """
      SELECT (to_jsonb(s) ->> 'failover')::bool AND confirmed_flush_lsn > ?::pg_lsn
        AND (confirmed_flush_lsn - '0/0') % pg_size_bytes(current_setting('wal_segment_size')) < 256 * 1024
      FROM pg_replication_slots s WHERE slot_name = ? AND NOT pg_is_in_recovery()""";

  /** The tables whose place in the publication or under a parent has changed since the upgrade. */
  private static final String CHANGED_SINCE =
      """
      WITH changed(oid, written) AS (
        SELECT c.oid, p.xmin FROM pg_publication p, pg_class c WHERE pubname = ? AND relkind IN ('r', 'p')
        UNION ALL SELECT prrelid, xmin FROM pg_publication_rel
        UNION ALL SELECT inhrelid, xmin FROM pg_inherits
        UNION ALL SELECT objid, xmin FROM pg_depend WHERE (classid, refclassid) = ('pg_class'::regclass, 'pg_namespace'::regclass))
      SELECT oid FROM changed, pg_replication_slots WHERE slot_name = ? AND age(written) BETWEEN 0 AND age(catalog_xmin)""";

  /**
   * The stream's tables as they are after the upgrade, or null if this server is no such upgrade.
   */
  public @Nullable CapturedTables follow(SourceOffset last, ServerIdentity server)
      throws SQLException {
    if (last.system().equals(server.system())
        || !last.failover()
        || last.phase() == SourceOffset.Phase.LOADING
        || !last.slot().equals(config.slot())
        || !Sql.anyTrue(connection, KEPT, Lsn.format(last.position().lsn()), config.slot())) {
      return null;
    }
    CapturedTables captured = new CapturedTables(config, last.tables());
    Set<Long> changed =
        Set.copyOf(
            Sql.query(
                connection,
                CHANGED_SINCE,
                row -> row.getLong(1),
                config.publication(),
                config.slot()));
    // What the new version makes this connector alter in its publication must not count as a
    // change.
    new SourcePublication(config, connection).update();
    return captured.followUpgrade(new PublishedTableReader(config, connection).tables(), changed)
        ? captured
        : null;
  }
}
