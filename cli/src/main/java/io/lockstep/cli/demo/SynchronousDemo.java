package io.lockstep.cli.demo;

import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.NodeConnectors;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.sql.SQLException;
import java.time.Duration;
import java.util.List;
import java.util.Map;

/** The demo with synchronous nodes. */
public record SynchronousDemo(
    Terminal terminal, ConnectClient connect, Map<String, ConnectionInfo> nodes) {
  private static final int ACCOUNTS = 100;

  /** Says whether every promise held. */
  public boolean run(int seconds) throws SQLException, InterruptedException {
    SynchronousBank bank = SynchronousBank.create(nodes, ACCOUNTS);
    List<ConnectorSpec> connectors = NodeConnectors.ofAll("bank", nodes);
    terminal.say("Deploying a source and a sink for each node...");
    ConnectorDeployer.deploy(connect, connectors);
    sync(connectors);
    terminal.say(
        "Tellers on every node now draw on the same %s accounts for %s s, and want the same receipt numbers."
            .formatted(ACCOUNTS, seconds));
    try (MultiMasterBank.Business unused = bank.open(3, Duration.ofMillis(10))) {
      for (int second = 0; second < seconds; second++) {
        ConnectorDeployer.requireHealthy(connect, connectors);
        terminal.live(bank.summary());
        Thread.sleep(1_000);
      }
    }
    sync(connectors);
    terminal.say(bank.summary() + ".");
    List<String> flaws = bank.flaws();
    flaws.stream().distinct().forEach(terminal::say);
    if (flaws.isEmpty()) {
      terminal.say(
          "The nodes are identical. Each has every acknowledged transfer and no refused one; no account was overdrawn, and no receipt number was used twice.");
    }
    return flaws.isEmpty();
  }

  private void sync(List<ConnectorSpec> connectors) throws InterruptedException {
    for (long deadline = System.nanoTime() + Bank.TIMEOUT.toNanos();
        !SynchronousBank.sync(nodes.values());
        Thread.sleep(200)) {
      ConnectorDeployer.requireHealthy(connect, connectors);
      if (System.nanoTime() - deadline > 0) {
        throw new CommandException(
            "The nodes were not ready after " + Bank.TIMEOUT.toSeconds() + " s.");
      }
    }
  }
}
