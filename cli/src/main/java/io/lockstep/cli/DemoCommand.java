package io.lockstep.cli;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.cli.demo.Auditor;
import io.lockstep.cli.demo.Bank;
import io.lockstep.cli.demo.MultiMasterBank;
import io.lockstep.cli.demo.MultiMasterDemo;
import io.lockstep.cli.demo.SynchronousDemo;
import io.lockstep.cli.demo.Tellers;
import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.LocalConnect;
import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.cli.status.ProgressLine;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.cli.verify.OpenTransactionWaiter;
import io.lockstep.cli.verify.Verification;
import io.lockstep.cli.verify.VerifyReport;
import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.EmbeddedPostgres;
import io.lockstep.embedded.PostgresBinaries;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sessions;
import io.lockstep.postgres.state.Progress;
import io.lockstep.postgres.synchronous.NodeSchema;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.TimeUnit;
import java.util.function.Predicate;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "demo",
    description = "Replicate a busy bank between two throwaway databases, and check the copy.")
final class DemoCommand implements Callable<Integer> {
  private static final String STREAM = "bank";
  private static final int ACCOUNTS = 10_000;
  private static final Duration TICK = Duration.ofMillis(200);

  @CommandLine.Option(
      names = "--seconds",
      description = "How long the bank stays open. Default: ${DEFAULT-VALUE}.")
  int seconds = 20;

  @CommandLine.Option(
      names = "--nodes",
      description = "Make so many databases writable, 2 or 3, and replicate between them all.")
  @Nullable Integer nodes;

  @CommandLine.Option(
      names = "--synchronous",
      description =
          "With --nodes: never commit a conflict, in place of letting the later write win.")
  boolean synchronous;

  private final Terminal terminal = new Terminal(System.out);
  private final ProgressLine line = new ProgressLine();

  @Override
  public Integer call() throws Exception {
    if (nodes != null && nodes != 2 && nodes != 3) {
      throw new CommandException("Give --nodes 2 or 3, or leave it out for one-way replication.");
    }
    if (synchronous && nodes == null) {
      throw new CommandException("--synchronous needs --nodes 2 or 3.");
    }
    try (Cleanup cleanup = Cleanup.atExit()) {
      Path folder = Disk.temporary("lockstep-demo");
      cleanup.atEnd(() -> Disk.delete(folder));
      terminal.say(
          "Starting " + requireNonNullElse(nodes, 2) + " PostgreSQL servers, Kafka and Connect...");
      Path bin =
          PostgresBinaries.find(
              folder, synchronous ? NodeSchema.OLDEST_VERSION : Sessions.OLDEST_VERSION);
      if (nodes != null) {
        return runNodes(nodes, bin, folder, cleanup);
      }
      ConnectionInfo source =
          cleanup.add(EmbeddedPostgres.create(bin, folder.resolve("source"), Map.of())).admin();
      ConnectionInfo target =
          cleanup.add(EmbeddedPostgres.create(bin, folder.resolve("target"), Map.of())).admin();
      ConnectClient connect =
          LocalConnect.start(folder, false, Map.of(), null, cleanup).worker().client();
      Bank.open(source, ACCOUNTS);
      terminal.say("Deploying the recommended source and sink over REST...");
      List<ConnectorSpec> connectors =
          List.of(ConnectorSpec.source(STREAM, source), ConnectorSpec.sink(STREAM, target));
      ConnectorDeployer.deploy(connect, connectors);
      Auditor auditor =
          replicate(source, target, () -> ConnectorDeployer.requireHealthy(connect, connectors));
      try (Verification verification =
          Verification.take(
              source,
              target,
              new ReplicatedTables(connectors.get(0), connectors.get(1)),
              STREAM,
              2,
              new OpenTransactionWaiter(source, Duration.ofMinutes(1), terminal::live))) {
        return report(auditor, verification);
      }
    }
  }

  private int runNodes(int count, Path bin, Path folder, Cleanup cleanup) throws Exception {
    Map<String, ConnectionInfo> mesh = new HashMap<>();
    for (String name : List.of("a", "b", "c").subList(0, count)) {
      mesh.put(
          name, cleanup.add(EmbeddedPostgres.create(bin, folder.resolve(name), Map.of())).admin());
    }
    ConnectClient connect =
        LocalConnect.start(folder, false, Map.of(), null, cleanup).worker().client();
    boolean right =
        synchronous
            ? new SynchronousDemo(terminal, connect, mesh).run(seconds)
            : new MultiMasterDemo(
                    terminal, connect, MultiMasterBank.create(mesh, MultiMasterDemo.ACCOUNTS))
                .run(seconds);
    return right ? Lockstep.YES : Lockstep.NO;
  }

  private Auditor replicate(ConnectionInfo source, ConnectionInfo target, Runnable healthCheck)
      throws SQLException, InterruptedException {
    try (Connection watcher = target.connect()) {
      watch(watcher, healthCheck, Bank.TIMEOUT, progress -> !progress.loading(), () -> "");
      terminal.say(
          "Loaded "
              + ACCOUNTS
              + " accounts. Tellers now move money for "
              + seconds
              + " s, while an auditor reads the target.");
      try (Auditor auditor = Auditor.start(target, ACCOUNTS, Duration.ofMillis(20))) {
        Supplier<String> audit =
            () ->
                String.format(
                    Locale.ROOT,
                    "  %,d snapshots checked, %d torn",
                    auditor.checked(),
                    auditor.flaws().size());
        long closing = System.nanoTime() + TimeUnit.SECONDS.toNanos(seconds);
        try (Tellers tellers = Tellers.start(source, ACCOUNTS, 4, Duration.ZERO)) {
          watch(
              watcher,
              healthCheck,
              Bank.TIMEOUT.plusSeconds(seconds),
              progress -> System.nanoTime() - closing >= 0,
              audit);
        }
        long end = Progress.sourceEnd(source);
        watch(watcher, healthCheck, Bank.TIMEOUT, progress -> progress.hasReached(end), audit);
        return auditor;
      }
    }
  }

  private void watch(
      Connection target,
      Runnable healthCheck,
      Duration timeout,
      Predicate<Progress> done,
      Supplier<String> suffix)
      throws SQLException, InterruptedException {
    for (long deadline = System.nanoTime() + timeout.toNanos();
        System.nanoTime() - deadline < 0;
        Thread.sleep(TICK.toMillis())) {
      healthCheck.run();
      Optional<Progress> progress = Progress.read(target, STREAM);
      progress.ifPresent(now -> terminal.live(line.describe(now) + suffix.get()));
      if (progress.filter(done).isPresent()) {
        return;
      }
    }
    throw new CommandException("The target did not catch up within " + timeout.toSeconds() + " s.");
  }

  private int report(Auditor auditor, Verification verification)
      throws SQLException, InterruptedException {
    // The sink has made the tables, so they have no constraints but their keys.
    VerifyOptions options = new VerifyOptions();
    options.rowsOnly = true;
    VerifyReport report = options.compare(verification, table -> true, true, terminal);
    terminal.say(
        String.format(
            Locale.ROOT,
            "%,d snapshots of the target checked, %d torn.",
            auditor.checked(),
            auditor.flaws().size()));
    auditor.flaws().stream().limit(3).forEach(terminal::say);
    report.lines().forEach(terminal::say);
    return report.isEqual() && auditor.flaws().isEmpty() ? Lockstep.YES : Lockstep.NO;
  }
}
