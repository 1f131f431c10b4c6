package io.lockstep.cli;

import io.lockstep.cli.stream.Progress;
import io.lockstep.cli.stream.Scope;
import io.lockstep.cli.stream.Sequences;
import io.lockstep.cli.verify.Verification;
import io.lockstep.sink.database.Sql;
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

  @CommandLine.Mixin Endpoints endpoints = new Endpoints();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Verdicts verdicts = new Verdicts();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Option(
      names = "--force",
      description =
          "Fence the sink even if the tables differ, or the source is still being written.")
  boolean force;

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    endpoints.requireDistinct();
    try (Connection source = Scope.open(endpoints.source());
        Connection target = Scope.open(endpoints.target())) {
      String name = options.requiredNameIn(target);
      Scope scope = options.scope(name, endpoints);
      long end = Progress.sourceEnd(endpoints.source());
      Follower.await(
          target,
          name,
          "catching up",
          output.terminal(),
          () -> Progress.read(target, name).orElseThrow().hasReached(end));
      // The sink stays held from the snapshot on, so what is fenced is what was verified.
      try (Verification verification =
          verdicts.snapshots(endpoints, scope, name, output.terminal())) {
        if (!force && verification.hold().holdsChangesBack()) {
          return refuse(STILL_WRITTEN);
        }
        boolean equal = verdicts.compare(verification, table -> true, output.terminal());
        if (!output.json) {
          verdicts.lines().forEach(output::say);
        }
        if (!force && (!equal || verification.hold().holdsChangesBack())) {
          return refuse(equal ? STILL_WRITTEN : "Repair the tables that differ, or pass --force.");
        }
        Sequences.Outcome sequences = Sequences.copy(source, target, scope);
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
        lines.add(
            "Stream '"
                + name
                + "' is fenced. Point the application at the target, and take the stream down with lockstep remove, unless lockstep run was running it.");
        output.result(
            Map.of(
                "fenced",
                true,
                "tables",
                verdicts.data(),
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

  private int refuse(String reason) throws IOException {
    output.result(
        Map.of("fenced", false, "reason", reason, "tables", verdicts.data()),
        List.of("Not cut over; the stream goes on. " + reason));
    return Lockstep.NO;
  }
}
