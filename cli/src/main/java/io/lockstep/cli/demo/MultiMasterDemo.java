package io.lockstep.cli.demo;

import static java.util.stream.Collectors.joining;

import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;

/** The demo with several writable nodes. */
public final class MultiMasterDemo {
  public static final int ACCOUNTS = 100;

  private final Terminal terminal;
  private final ConnectClient connect;
  private final MultiMasterBank bank;
  private final List<ConnectorSpec> connectors;

  public MultiMasterDemo(Terminal terminal, ConnectClient connect, MultiMasterBank bank) {
    this.terminal = terminal;
    this.connect = connect;
    this.bank = bank;
    this.connectors = bank.connectors();
  }

  /** Says whether the nodes ended identical, with every transfer counted. */
  public boolean run(int seconds) throws Exception {
    terminal.say("Deploying a source for each node, and a sink for each of its peers...");
    ConnectorDeployer.deploy(connect, connectors);
    catchUp();
    terminal.say(
        "Tellers on every node now move money between the same "
            + ACCOUNTS
            + " accounts for "
            + seconds
            + " s.");
    try (MultiMasterBank.Business unused = bank.open(2, Duration.ofMillis(10))) {
      for (int second = 0; second < seconds; second++) {
        pause(
            bank.books().entrySet().stream()
                .map(
                    node ->
                        String.format(
                            Locale.ROOT,
                            "%s %,7d transfers",
                            node.getKey(),
                            node.getValue().transfers()))
                .collect(joining("   ")));
      }
    }
    catchUp();
    Map<String, MultiMasterBank.Books> books = bank.books();
    books.forEach(
        (name, own) ->
            terminal.say(
                String.format(
                    Locale.ROOT,
                    "%s %,7d transfers  digest %s  %s",
                    name,
                    own.transfers(),
                    own.digest(),
                    own.addUp() ? "adds up" : "DOES NOT ADD UP")));
    boolean right =
        Set.copyOf(books.values()).size() == 1
            && books.values().stream().allMatch(MultiMasterBank.Books::addUp);
    terminal.say(
        right
            ? "The nodes are identical, and every balance counts every node's transfers."
            : "The nodes have not converged.");
    return right;
  }

  private void catchUp() throws Exception {
    long started = System.nanoTime();
    for (Callable<Boolean> caughtUp = bank.caughtUp(); !caughtUp.call(); ) {
      pause("catching up");
      if (System.nanoTime() - started > Bank.TIMEOUT.toNanos()) {
        throw new CommandException(
            "The nodes were still catching up after " + Bank.TIMEOUT.toSeconds() + " s.");
      }
    }
  }

  private void pause(String line) throws InterruptedException {
    ConnectorDeployer.requireHealthy(connect, connectors);

    terminal.live(line);
    Thread.sleep(1_000);
  }
}
