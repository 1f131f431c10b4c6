package io.lockstep.cli;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.cli.status.ProgressWaiter;
import io.lockstep.cli.verify.DefinitionReport;
import io.lockstep.cli.verify.SequenceCopier;
import io.lockstep.cli.verify.Verification;
import io.lockstep.cli.verify.VerifyReport;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Progress;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "cutover",
    description =
        "Make the target ready for the application, once that has stopped writing to the source: catch up, verify, copy sequences and fence the sink.")
final class CutoverCommand implements Callable<Integer> {
  private static final String STILL_WRITTEN =
      "The source is still being written, and a fence would leave those writes out. Stop the application, or pass --force.";

  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin VerifyOptions verifyOptions = new VerifyOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Option(
      names = "--force",
      description =
          "Fence the sink even if the tables differ, or the source is still being written.")
  boolean force;

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    databases.requireDistinct();
    try (Connection source = databases.source().open();
        Connection target = databases.target().open()) {
      String name = options.requiredNameIn(target);
      ReplicatedTables replicated = options.replicatedTables(name, databases);
      long end = Progress.sourceEnd(databases.source());
      ProgressWaiter.await(
          target,
          name,
          "catching up",
          output.terminal(),
          () -> Progress.read(target, name).orElseThrow().hasReached(end));
      // Hold the sink from the snapshot to the fence, so the target stays as it was verified.
      try (Verification verification =
          verifyOptions.snapshots(databases, replicated, name, output.terminal())) {
        if (!force && verification.hold().holdsChangesBack()) {
          return refuse(STILL_WRITTEN, new VerifyReport(List.of(), DefinitionReport.NONE));
        }
        VerifyReport report =
            verifyOptions.compare(verification, table -> true, false, output.terminal());
        boolean equal = report.rowsAreEqual();
        boolean refused = !force && (!equal || verification.hold().holdsChangesBack());
        if (!output.json) {
          // The SQL is for a target whose sink is fenced.
          (refused ? new VerifyReport(report.tables(), DefinitionReport.NONE) : report)
              .lines()
              .forEach(output::say);
        }
        if (refused) {
          return refuse(
              equal ? STILL_WRITTEN : "Repair the tables that differ, or pass --force.", report);
        }
        SequenceCopier.Outcome sequences = SequenceCopier.copy(source, target, replicated);
        List<String> views =
            Sql.texts(
                target,
                "SELECT oid::regclass FROM pg_class WHERE relkind = 'm' AND NOT relispopulated ORDER BY oid");
        verification.hold().fence();
        List<String> lines =
            new ArrayList<>(
                List.of("Copied the values of " + sequences.copied().size() + " sequences."));
        sequences
            .missing()
            .forEach(
                sequence ->
                    lines.add(
                        "The target has no sequence for "
                            + sequence
                            + ". Create one before the application needs it."));
        views.forEach(
            view ->
                lines.add(
                    "A materialized view is not populated. Run REFRESH MATERIALIZED VIEW "
                        + view
                        + ";"));
        if (!report.definitions().isEqual()) {
          lines.add(
              "The definitions differ. Mend the target as shown above before the application uses it.");
        }
        lines.add(
            "Stream '"
                + name
                + "' is fenced. Point the application at the target, and take the stream down with lockstep remove, unless lockstep run was running it.");
        output.result(
            Map.of(
                "fenced",
                true,
                "tables",
                report.data(),
                "definitions",
                report.definitions().data(),
                "sequences",
                sequences.copied(),
                "missing_sequences",
                sequences.missing(),
                "unpopulated_views",
                views),
            lines);
        return Lockstep.YES;
      }
    }
  }

  private int refuse(String reason, VerifyReport report) throws IOException {
    output.result(
        Map.of("fenced", false, "reason", reason, "tables", report.data()),
        List.of("Not cut over; the stream goes on. " + reason));
    return Lockstep.NO;
  }
}
