package io.lockstep.cli;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.cli.verify.DefinitionReport;
import io.lockstep.cli.verify.OpenTransactionWaiter;
import io.lockstep.cli.verify.Verification;
import io.lockstep.cli.verify.VerifyReport;
import io.lockstep.protocol.QualifiedName;
import java.sql.SQLException;
import java.time.Duration;
import java.util.function.Predicate;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** The options of a comparison. */
final class VerifyOptions {
  @CommandLine.Option(
      names = "--jobs",
      description = "How many connections read each side. Default: ${DEFAULT-VALUE}.")
  int jobs = 4;

  @CommandLine.Option(
      names = "--max-keys",
      description = "How many differing keys to print for a table. Default: ${DEFAULT-VALUE}.")
  int mostKeys = 100;

  @CommandLine.Option(
      names = "--wait",
      paramLabel = "SECONDS",
      description =
          "For how long to wait for open transactions on the source's server, for a lock, or for the target to catch up. Default: ${DEFAULT-VALUE}.")
  int waitSeconds = 300;

  @CommandLine.Option(
      names = "--rows-only",
      description =
          "Compare only the rows, and not the definitions of tables, indexes, views and the rest.")
  boolean rowsOnly;

  /** Takes the two snapshots, with {@code stream} held unless it is null. */
  Verification snapshots(
      DatabaseOptions databases,
      ReplicatedTables replicated,
      @Nullable String stream,
      Terminal terminal)
      throws SQLException, InterruptedException {
    if (jobs < 1 || mostKeys < 1 || waitSeconds < 1) {
      throw new CommandException("Give --jobs, --max-keys and --wait a number from 1 up.");
    }
    OpenTransactionWaiter writers =
        new OpenTransactionWaiter(
            databases.source(),
            Duration.ofSeconds(waitSeconds),
            writer -> terminal.live("waiting for " + writer + " to end"));
    return Verification.take(
        databases.source(), databases.target(), replicated, stream, jobs, writers);
  }

  /** {@code sinkRuns} is false once the stream is fenced, or about to be. */
  VerifyReport compare(
      Verification verification,
      Predicate<QualifiedName> wanted,
      boolean sinkRuns,
      Terminal terminal)
      throws SQLException, InterruptedException {
    DefinitionReport definitions =
        rowsOnly ? DefinitionReport.NONE : verification.compareDefinitions(wanted, sinkRuns);
    return new VerifyReport(
        verification.compare(
            wanted,
            mostKeys,
            (table, share) -> terminal.live("comparing " + terminal.bar(share) + " " + table)),
        definitions);
  }
}
