package io.lockstep.cli.deploy;

import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.postgres.state.StateRemover;
import io.lockstep.postgres.trigger.SchemaTriggers;
import io.lockstep.protocol.QualifiedName;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** All that a stream has in Connect and on its databases, as steps that take it away. */
public final class StreamRemoval {
  /** Removes one thing. */
  private interface Step {
    void run() throws SQLException, InterruptedException;
  }

  private final String stream;
  private final Map<String, Step> steps = new LinkedHashMap<>();
  private final List<ConnectionInfo> touched = new ArrayList<>();
  private final List<String> notes = new ArrayList<>();
  private FullIdentities identities = FullIdentities.NONE;

  public StreamRemoval(String stream) {
    this.stream = stream;
  }

  /** What the steps have yet to remove, in their order. */
  public List<String> doomed() {
    return List.copyOf(steps.keySet());
  }

  /** What stays, and why. */
  public List<String> notes() {
    return notes;
  }

  public void addConnectors(ConnectClient connect, List<ConnectorSpec> connectors) {
    connectors.forEach(
        connector ->
            steps.put(
                "connector " + connector, () -> ConnectorDeployer.delete(connect, connector)));
  }

  /**
   * Adds the slot, the publication and the event triggers.
   *
   * @param foreignSlot whether a slot of that name may be somebody else's
   */
  public void addSource(ConnectionInfo database, ConnectorSpec source, boolean foreignSlot)
      throws SQLException {
    String slot = source.config().getOrDefault("slot.name", "debezium");
    String publication = source.config().getOrDefault("publication.name", "dbz_publication");
    try (Connection connection = database.open()) {
      boolean hasSlot =
          Sql.anyTrue(
              connection,
              "SELECT true FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()",
              slot);
      if (hasSlot && foreignSlot) {
        notes.add(
            "Slot "
                + slot
                + " stays, since the connector is not known to have used it. If nothing else does, drop it.");
        return;
      } else if (hasSlot) {
        steps.put("slot " + slot, () -> dropSlot(database, slot));
      } else {
        notes.add(
            "This source has no slot "
                + slot
                + ". If the connector read another database, its slot there stays.");
      }
      // A publication that Lockstep did not create may serve other subscribers.
      Optional<Publication> found = Publication.find(connection, publication);
      if (found.filter(each -> each.isKeptFor(slot)).isPresent()) {
        steps.put("publication " + publication, () -> dropPublication(database, publication));
      } else if (found.isPresent()) {
        notes.add("Publication " + publication + " stays, since Lockstep did not make it.");
      }
      boolean captured = new SchemaTriggers(connection, slot).isInstalled();
      identities = FullIdentities.read(connection, found, captured);
      if (captured) {
        steps.put("the event triggers", () -> execute(database, SchemaTriggers.removeSql(slot)));
      }
    }
    touched.add(database);
  }

  /** Adds the stream's state on a target. The replicated tables stay. */
  public void addTarget(ConnectionInfo database) throws SQLException {
    try (Connection connection = database.open()) {
      if (new StateRemover(connection).has(stream)) {
        steps.put(
            "the stream's state and conflict log on " + database,
            () -> {
              try (Connection own = database.open()) {
                if (new ObjectStore(own, stream).isInUse()) {
                  // The whole schema has followed, and those identities with it.
                  notes.addAll(identities.restore(own));
                }
                new StateRemover(own).remove(stream);
              }
            });
        touched.add(database);
      }
    }
  }

  public void run() throws SQLException, InterruptedException {
    for (Iterator<Step> left = steps.values().iterator(); left.hasNext(); left.remove()) {
      left.next().run();
    }
    for (ConnectionInfo database : touched) {
      try (Connection connection = database.open()) {
        new StateRemover(connection).removeRest();
      } catch (SQLException e) {
        notes.add(
            "The schema lockstep stays on %s: %s. As its owner, run DROP SCHEMA lockstep CASCADE."
                .formatted(database, SqlErrors.describe(e)));
      }
    }
  }

  private static void execute(ConnectionInfo database, String sql) throws SQLException {
    try (Connection connection = database.open()) {
      Sql.execute(connection, "SET lock_timeout = '30s'; " + sql);
    }
  }

  private static void dropSlot(ConnectionInfo database, String slot)
      throws SQLException, InterruptedException {
    try (Connection source = database.open()) {
      long deadline = System.nanoTime() + ConnectorDeployer.TIMEOUT.toNanos();
      while (Sql.anyTrue(
              source, "SELECT active FROM pg_replication_slots WHERE slot_name = ?", slot)
          && System.nanoTime() - deadline < 0) {
        Thread.sleep(200);
      }
      Sql.run(
          source,
          "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = ?",
          slot);
    }
  }

  private void dropPublication(ConnectionInfo database, String publication) throws SQLException {
    try (Connection source = database.open()) {
      Sql.execute(source, "DROP PUBLICATION " + QualifiedName.quote(publication));
      notes.addAll(identities.restore(source));
    }
  }
}
