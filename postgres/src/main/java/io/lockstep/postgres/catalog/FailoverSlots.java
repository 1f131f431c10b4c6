package io.lockstep.postgres.catalog;

import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.Lsn;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;

/**
 * What a primary does so that its failover slots are of use after a promotion, from PostgreSQL 17.
 */
public record FailoverSlots(Connection connection) {
  private static final String LISTED =
      """
       FROM regexp_split_to_table(coalesce(current_setting('synchronized_standby_slots', true), ''), ',') given, btrim(lower(given), ' "') wanted
      LEFT JOIN pg_replication_slots ON slot_name = wanted AND slot_type = 'physical' WHERE wanted <> '' AND NOT pg_is_in_recovery()""";

  /** Whether a slot that is made here can be a failover slot. */
  public boolean areAvailable() throws SQLException {
    return Sql.majorVersion(connection) >= 17
        && !Sql.anyTrue(connection, "SELECT pg_is_in_recovery()");
  }

  /** The standbys' slots that {@code synchronized_standby_slots} makes failover slots wait for. */
  public List<String> awaited() throws SQLException {
    return Sql.texts(connection, "SELECT wanted" + LISTED);
  }

  /**
   * Why failover slots stand still, with the remedy: an awaited slot is missing or has no standby.
   */
  public List<String> obstacles() throws SQLException {
    return Sql.texts(
        connection,
        "SELECT format('The source sends no change before the standby of slot %s has it, and that slot %s. Start the standby, or take the slot out of synchronized_standby_slots.',"
            + " wanted, CASE WHEN slot_name IS NULL THEN 'does not exist' ELSE 'is not in use' END)"
            + LISTED
            + " AND active IS NOT TRUE");
  }

  /** Lowers an LSN to where every awaited standby has the WAL. */
  public long limit(long lsn) throws SQLException {
    return Lsn.parse(
        Sql.text(
            connection,
            "SELECT least(?::pg_lsn, min(coalesce(restart_lsn, '0/0')))" + LISTED,
            Lsn.format(lsn)));
  }
}
