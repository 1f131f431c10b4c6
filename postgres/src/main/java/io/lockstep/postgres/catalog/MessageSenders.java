package io.lockstep.postgres.catalog;

import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;

/**
 * Tells whether a logical message is from a role that may act for the connector: a superuser, or a
 * role with REPLICATION, which could read every table and move the slot anyway. Any role may emit a
 * message, and the WAL does not record which role did.
 */
public final class MessageSenders {
  /** The prefix of a request for a reload. */
  public static final String RELOAD = "lockstep.reload";

  /**
   * Takes the lock by which a session vouches for its transaction's messages, until it disconnects.
   */
  public static final String VOUCH =
      "pg_advisory_lock(1280527186, pg_current_xact_id()::text::bigint::bit(32)::int)";

  /**
   * Whether the role {@code r} is trusted. On RDS, membership of rds_replication stands for
   * REPLICATION.
   */
  private static final String MAY_ACT =
      "(r.rolsuper OR r.rolreplication OR coalesce(pg_has_role(r.oid, to_regrole('rds_replication'), 'MEMBER'), false))";

  /**
   * Whether an untrusted role can call pg_logical_emit_message. Any membership counts, since a role
   * may SET ROLE to one whose privileges it does not inherit.
   */
  private static final String ANY_OTHER =
      """
      SELECT true FROM pg_roles r
      WHERE (r.rolcanlogin OR r.oid IN (SELECT usesysid FROM pg_stat_activity)) AND NOT %s AND EXISTS (
        SELECT FROM pg_proc p, aclexplode(coalesce(proacl, acldefault('f', proowner))) a
        WHERE proname = 'pg_logical_emit_message' AND pronamespace = 'pg_catalog'::regnamespace
          AND CASE a.grantee WHEN 0 THEN true ELSE pg_has_role(r.oid, a.grantee, 'MEMBER') END)
      LIMIT 1"""
          .formatted(MAY_ACT);

  private static final String VOUCHED =
      """
      SELECT true FROM pg_locks JOIN pg_stat_activity USING (pid) JOIN pg_roles r ON r.oid = usesysid
      WHERE locktype = 'advisory' AND classid = 1280527186 AND objid = ?::oid AND objsubid = 2 AND %s"""
          .formatted(MAY_ACT);

  private final Connection connection;

  public MessageSenders(Connection connection) {
    this.connection = connection;
  }

  /** Whether only trusted roles can emit logical messages. */
  public boolean areAllTrusted() throws SQLException {
    return !Sql.anyTrue(connection, ANY_OTHER);
  }

  /** Whether a trusted session holds {@link #VOUCH} for this xid, or all senders are trusted. */
  public boolean trusts(long xid) throws SQLException {
    return Sql.anyTrue(connection, VOUCHED, xid) || areAllTrusted();
  }

  /** Whether this session's own role may act for a connector. */
  public boolean isTrusted() throws SQLException {
    return Sql.anyTrue(
        connection, "SELECT " + MAY_ACT + " FROM pg_roles r WHERE rolname = session_user");
  }
}
