package io.lockstep.cli;

import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.catalog.Publication;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.trigger.SchemaTriggers;
import io.lockstep.protocol.QualifiedName;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import picocli.CommandLine;

@CommandLine.Command(
    name = "remove",
    description =
        "Take down a stream's connectors, and its slot, publication and event triggers on the source. The target and the topics stay.")
final class RemoveCommand implements Callable<Integer> {

  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Option(
      names = {"-y", "--yes"},
      description = "Do not ask.")
  boolean yes;

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    ConnectClient connect = options.requiredClient();
    String name = options.nameInConnect();
    Optional<ConnectorSpec> deployed = options.deployedSource(name);
    ConnectorSpec source =
        options.overrides.onSource(
            deployed.orElseGet(() -> ConnectorSpec.source(name, databases.source())));
    String slot = source.config().getOrDefault("slot.name", "debezium");
    String publication = source.config().getOrDefault("publication.name", "dbz_publication");
    List<ConnectorSpec> connectors =
        Stream.concat(deployed.stream(), options.deployedSinks(name).stream()).toList();
    try (Connection database = databases.source().open()) {
      boolean slotExists =
          Sql.anyTrue(
              database,
              "SELECT true FROM pg_replication_slots WHERE slot_name = ? AND database = current_database()",
              slot);
      // Drop only a publication that Lockstep created: another may serve other subscribers.
      boolean hasComment =
          Publication.find(database, publication)
              .filter(found -> found.isKeptFor(slot))
              .isPresent();
      // Keep the slot if it may be somebody else's: the connector then fails with no offsets.
      boolean refused =
          deployed.isPresent()
              && !slot.equals(
                  ConnectorSpec.source(name, databases.source()).config().get("slot.name"))
              && !connect.status(source.name()).state().equals("RUNNING")
              && !connect.hasOffsets(source.name());
      boolean hasSlot = slotExists && !refused;
      boolean ownsPublication = hasComment && !(slotExists && refused);
      List<String> doomed =
          new ArrayList<>(connectors.stream().map(connector -> "connector " + connector).toList());
      doomed.addAll(hasSlot ? List.of("slot " + slot) : List.of());
      doomed.addAll(ownsPublication ? List.of("publication " + publication) : List.of());
      SchemaTriggers triggers = new SchemaTriggers(database, slot);
      boolean hasTriggers = triggers.isInstalled() && !(slotExists && refused);
      doomed.addAll(hasTriggers ? List.of("the event triggers") : List.of());
      if (doomed.isEmpty()) {
        throw new CommandException(
            "Neither Connect nor the source has anything of stream '"
                + name
                + "'. Check --stream.");
      }
      if (slotExists && refused) {
        output.say(
            "Slot "
                + slot
                + " stays, since the connector is not known to have used it. If nothing else does, drop it.");
      } else if (deployed.isPresent() && !hasSlot) {
        output.say(
            "This source has no slot "
                + slot
                + ". If the connector reads another database, its slot there will stay.");
      }
      if (!yes
          && !output
              .terminal()
              .confirm(
                  "Remove "
                      + String.join(", ", doomed)
                      + "? Replicating again will take a new load.")) {
        output.result(Map.of("removed", List.of()), List.of("Nothing was changed."));
        return Lockstep.NO;
      }
      for (ConnectorSpec connector : connectors) {
        ConnectorDeployer.stop(connect, connector);
        if (deployed.equals(Optional.of(connector))) {
          connect.resetOffsets(
              connector.name()); // Or a source of this name would look for the slot.
        }
        connect.delete(connector.name());
      }
      if (hasSlot) {
        dropSlot(database, slot);
      }
      if (ownsPublication) {
        Sql.execute(database, "DROP PUBLICATION " + QualifiedName.quote(publication));
      }
      if (hasTriggers) {
        triggers.remove();
      }
      output.result(
          Map.of("removed", doomed),
          List.of(
              "Removed " + String.join(", ", doomed) + ".",
              "What stays: the topics "
                  + name
                  + ".*, the target's tables and its schema lockstep"
                  + (ownsPublication ? "." : ", and any publication that Lockstep did not make.")
                  + (source.config().getOrDefault("node.name", "").isBlank()
                      ? ""
                      : " So do the node's triggers, which the manual's page on nodes takes out.")));
      return Lockstep.YES;
    }
  }

  private static void dropSlot(Connection source, String slot)
      throws SQLException, InterruptedException {
    long deadline = System.nanoTime() + ConnectorDeployer.TIMEOUT.toNanos();
    while (Sql.anyTrue(source, "SELECT active FROM pg_replication_slots WHERE slot_name = ?", slot)
        && System.nanoTime() - deadline < 0) {
      Thread.sleep(200);
    }
    Sql.run(
        source,
        "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots WHERE slot_name = ?",
        slot);
  }
}
