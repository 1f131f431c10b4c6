package io.lockstep.cli;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.verify.Verification;
import io.lockstep.cli.verify.VerifyReport;
import io.lockstep.postgres.catalog.TableNames;
import io.lockstep.postgres.state.Status;
import io.lockstep.protocol.QualifiedName;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.Callable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "verify",
    description =
        "Compare the target with the source, exactly, while writes continue, and print the keys and the definitions that differ.")
final class VerifyCommand implements Callable<Integer> {
  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin VerifyOptions verifyOptions = new VerifyOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Parameters(
      paramLabel = "TABLE",
      description = "The source's tables to compare. Default: all that are replicated.")
  List<String> tables = new ArrayList<>();

  @CommandLine.Option(
      names = "--no-hold",
      description =
          "Compare the two as they are now, without the sink's help. Nothing may be writing.")
  boolean noHold;

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    options.followCutovers(databases);
    databases.requireDistinct();
    Set<QualifiedName> wanted = new HashSet<>();
    String name;
    boolean holds;
    boolean fenced;
    try (Connection source = databases.source().open();
        Connection target = databases.target().open()) {
      for (String table : tables) {
        wanted.add(TableNames.root(source, ReplicatedTables.resolve(source, table)));
      }
      name = options.nameIn(target).orElseGet(() -> options.newName(databases.source()));
      Status status = Status.read(target, name).orElse(null);
      fenced = status != null && status.state().equals("fenced");
      holds = !noHold && status != null && !fenced;
      if (status != null && holds && status.state().matches("loading|stopped")) {
        throw new CommandException(
            status
                    .obstacle()
                    .orElse(
                        "The initial load has not ended. Wait for it with lockstep status --watch.")
                + " If nothing is writing, pass --no-hold.");
      }
      if (status != null && holds && status.waitingFor() != null) {
        output.say("The sink must catch up first, and is waiting for " + status.waitingFor());
      }
    }
    if (!holds && !noHold) {
      output.say("No stream is running to this target, so the two are compared as they are now.");
    }
    try (Verification verification =
        verifyOptions.snapshots(
            databases,
            options.replicatedTables(name, databases),
            holds ? name : null,
            output.terminal())) {
      verification.release();
      VerifyReport report =
          verifyOptions.compare(
              verification,
              table -> wanted.isEmpty() || wanted.contains(table),
              !fenced,
              output.terminal());
      output.result(
          Map.of(
              "equal",
              report.isEqual(),
              "tables",
              report.data(),
              "definitions",
              report.definitions().data()),
          report.lines());
      return report.isEqual() ? Lockstep.YES : Lockstep.NO;
    }
  }
}
