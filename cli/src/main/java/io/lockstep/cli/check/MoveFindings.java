package io.lockstep.cli.check;

import io.lockstep.cli.cutover.Move;
import io.lockstep.cli.cutover.ReadOnlyDatabase;
import io.lockstep.cli.cutover.Remainder;
import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.postgres.catalog.FailoverSlots;
import io.lockstep.postgres.catalog.MessageSenders;
import io.lockstep.postgres.jdbc.Sql;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** What a later cutover will do or refuse, and what a promotion of the source would. */
public final class MoveFindings {
  private MoveFindings() {}

  /** {@code full} says whether the whole schema will follow. */
  public static List<Finding> ofCutover(Move move, boolean full) throws SQLException {
    List<Finding> findings = new ArrayList<>();
    for (Remainder remainder : Remainder.all(move).values()) {
      remainder
          .forecast()
          .ifPresent(text -> findings.add(Finding.warning("cutover", "It " + text + ".", "")));
      remainder
          .obstacles()
          .forEach(
              text -> findings.add(Finding.warning("cutover", "It would refuse. " + text, "")));
    }
    new ReadOnlyDatabase(move.source())
        .obstacles().stream()
            .filter(text -> text.contains("GRANT"))
            .forEach(
                text ->
                    findings.add(
                        Finding.warning(
                            "cutover", "With --read-only it would refuse. " + text, "")));
    if (!Sql.anyTrue(move.target(), "SELECT current_setting('wal_level') = 'logical'")
        || !new MessageSenders(move.target()).isTrusted()) {
      findings.add(
          Finding.warning(
              "cutover",
              "With --reverse it would refuse. The target needs wal_level=logical, and its role REPLICATION.",
              ""));
    }
    if (!full) {
      findings.add(
          Finding.warning(
              "cutover",
              "It refuses while the definitions differ, and this stream brings only tables and columns. Restore the rest from pg_dump --schema-only, or run the SQL that lockstep verify prints.",
              ""));
    }
    String locale =
        "SELECT concat(pg_encoding_to_char(encoding), ', ', datcollate) FROM pg_database WHERE datname = current_database()";
    if (!Sql.text(move.source(), locale).equals(Sql.text(move.target(), locale))) {
      findings.add(
          Finding.warning(
              "cutover",
              "The source's encoding and collation are %s, and the target's %s, so text may sort differently. Create the target's database like the source's."
                  .formatted(Sql.text(move.source(), locale), Sql.text(move.target(), locale)),
              ""));
    }
    return findings;
  }

  public static List<Finding> ofFailover(Connection source, ReplicatedTables replicated)
      throws SQLException {
    FailoverSlots slots = new FailoverSlots(source);
    boolean used = slots.areAvailable() && replicated.sourceConfig.createsFailoverSlot();
    List<Finding> findings = new ArrayList<>();
    (used ? slots.obstacles() : List.<String>of())
        .forEach(text -> findings.add(Finding.problem("source", text, "")));
    List<String> standbys =
        Sql.texts(
            source,
            "SELECT slot_name FROM pg_replication_slots WHERE slot_type = 'physical' AND active ORDER BY 1");
    if (!standbys.isEmpty() && !used) {
      findings.add(
          Finding.warning(
              "source",
              "After a promotion of a standby, every table must be loaded again. Keeping the slot takes PostgreSQL 17 and slot.failover=true.",
              ""));
    } else if (!standbys.isEmpty() && slots.awaited().isEmpty()) {
      findings.add(
          Finding.warning(
              "source",
              "The target can get changes that the standbys lack, and must then be loaded again after a promotion. Put the slot of each standby that may be promoted in synchronized_standby_slots, and set sync_replication_slots and hot_standby_feedback on that standby."
                  + Finding.MANAGED,
              "ALTER SYSTEM SET synchronized_standby_slots = "
                  + Sql.literal(String.join(", ", standbys))
                  + "; SELECT pg_reload_conf()"));
    }
    return findings;
  }
}
