package io.lockstep.cli;

import static java.util.Objects.requireNonNull;

import io.lockstep.cli.cutover.Move;
import io.lockstep.cli.cutover.ReadOnlyDatabase;
import io.lockstep.cli.cutover.Remainder;
import io.lockstep.cli.cutover.ReverseStream;
import io.lockstep.cli.cutover.Rollback;
import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.status.ProgressWaiter;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.verify.DefinitionReport;
import io.lockstep.cli.verify.SequenceCopier;
import io.lockstep.cli.verify.Verification;
import io.lockstep.cli.verify.VerifyReport;
import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.Progress;
import io.lockstep.postgres.trigger.SchemaLog;
import java.io.IOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "cutover",
    description =
        "Make the target the database that the application uses: compare the two, copy what no stream carries, and end the stream.")
final class CutoverCommand implements Callable<Integer> {

  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin VerifyOptions verifyOptions = new VerifyOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Option(
      names = "--read-only",
      description =
          "Compare while the application runs, and then make the source read-only and end its sessions.")
  boolean readOnly;

  @CommandLine.Option(
      names = "--reverse",
      description =
          "Start a stream from the target back to the source. Another cutover then goes back.")
  boolean reverses;

  @CommandLine.Option(
      names = "--force",
      description =
          "Cut over even if the two differ, something cannot be copied, or the source is still being written.")
  boolean force;

  /** Ends the command with a no. */
  private static final class RefusedException extends RuntimeException {
    RefusedException(String reason) {
      super(reason);
    }
  }

  private final Map<String, Object> data = new HashMap<>();
  private final List<String> lines = new ArrayList<>();
  private VerifyReport report = new VerifyReport(List.of(), DefinitionReport.NONE);

  private final Rollback rollback = new Rollback();
  private boolean done;

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    new NodeOptions(databases, options).refuse("cutover");
    if (options.followCutovers(databases)) {
      output.say("Going back, from " + databases.source() + " to " + databases.target() + ".");
    }
    databases.requireDistinct();
    if (force && reverses) {
      throw new CommandException(
          "A way back needs two equal databases. Remove --force or --reverse.");
    }
    try (Cleanup undo = Cleanup.atExit();
        Connection source = databases.source().open();
        Connection target = databases.target().open()) {
      undo.add(rollback);
      String name = options.requiredNameIn(target);
      cutOver(
          new Move(
              name, options.replicatedTables(name, databases), source, target, databases.target()));
    } catch (RefusedException e) {
      data.put("reason", requireNonNull(e.getMessage()));
      lines.add("Not cut over; the stream goes on. " + e.getMessage());
    }
    data.putAll(
        Map.of(
            "fenced", done, "tables", report.data(), "definitions", report.definitions().data()));
    output.result(data, lines);
    return done ? Lockstep.YES : Lockstep.NO;
  }

  private void cutOver(Move move) throws SQLException, InterruptedException {
    ReverseStream reverse = reverses ? reverseOf(move.stream()) : null;
    Map<String, Remainder> remainders = possibleRemainders(move, reverse);
    String catalog = catalogDigest(move);
    long changes;
    try (Verification verification = holdAtEnd(move)) {
      changes = changes(move);
      requireQuiet(!readOnly && verification.hold().holdsChangesBack());
      verification.release();
      compare(verification);
    }
    output.terminal().live("copying and analyzing");
    for (Remainder remainder : remainders.values()) {
      remainder.prepare();
    }
    Sql.execute(move.target(), "ANALYZE");
    if (reverse != null) {
      rollback.add(Rollback.Step.REVERSE, reverse::remove);
      reverse.prepare(move).forEach(output::say);
    }

    long paused = System.nanoTime();
    if (readOnly) {
      ReadOnlyDatabase old = new ReadOnlyDatabase(move.source());
      if (!old.isSet()) {
        rollback.add(
            Rollback.Step.READ_ONLY,
            () -> withSession(databases.source(), source -> new ReadOnlyDatabase(source).undo()));
      }
      old.set();
    }
    // The sink is held from the snapshot to the fence, so that the target stays as it is here.
    try (Verification last = holdAtEnd(move)) {
      requireQuiet(last.hold().holdsChangesBack() || (!readOnly && changes(move) != changes));
      if (!catalogDigest(move).equals(catalog)) {
        output.say("The schema has changed since the comparison began, so that is repeated.");
        compare(last);
      }
      copy(move, remainders);
      requireQuiet(last.hold().holdsChangesBack());
      rollback.add(Rollback.Step.FENCE, () -> unfence(move.stream()));
      last.hold().fence();
    }
    if (reverse != null) {
      reverse.start();
    }
    ReadOnlyDatabase target = new ReadOnlyDatabase(move.target());
    if (target.isSet()) {
      target.undo();
    }
    rollback.commit();
    done = true;
    conclude(move, reverse, Duration.ofNanos(System.nanoTime() - paused));
  }

  private ReverseStream reverseOf(String name) {
    ConnectClient connect = options.requiredClient();
    Supplier<CommandException> absent =
        () ->
            new CommandException(
                "Connect lacks the connectors of stream '" + name + "'. Check --connect.");
    ReverseStream reverse =
        new ReverseStream(
            connect,
            databases.source(),
            databases.target(),
            options.deployedSource(name).orElseThrow(absent),
            options.deployedSink(name, databases.target()).orElseThrow(absent));
    StreamOptions.requireValid(reverse.name());
    return reverse;
  }

  /** Refuses if anything is in the way. With {@code --force}, leaves out what cannot be copied. */
  private Map<String, Remainder> possibleRemainders(Move move, @Nullable ReverseStream reverse)
      throws SQLException {
    List<String> obstacles = new ArrayList<>();
    Map<String, Remainder> possible = new LinkedHashMap<>();
    for (Map.Entry<String, Remainder> each : Remainder.all(move).entrySet()) {
      List<String> own = each.getValue().obstacles();
      if (own.isEmpty()) {
        possible.put(each.getKey(), each.getValue());
      } else if (force) {
        lines.add("The " + each.getKey() + " were left out. " + String.join(" ", own));
      } else {
        obstacles.addAll(own);
      }
    }
    obstacles.addAll(readOnly ? new ReadOnlyDatabase(move.source()).obstacles() : List.of());
    if (new ReadOnlyDatabase(move.target()).isSet()
        && !new ReadOnlyDatabase(move.target()).isOwned()) {
      obstacles.add(
          "The target is read-only, and its role cannot change that. As the owner, run there: "
              + new ReadOnlyDatabase(move.target()).undoSql());
    }
    obstacles.addAll(reverse != null ? reverse.obstacles(move) : List.of());
    if (!obstacles.isEmpty()) {
      throw new RefusedException("Mend this first:\n  " + String.join("\n  ", obstacles));
    }
    return possible;
  }

  /** Waits for the target to catch up, and holds it at a snapshot of the source. */
  private Verification holdAtEnd(Move move) throws SQLException, InterruptedException {
    long end = Progress.sourceEnd(databases.source());
    output.terminal().live("catching up");
    ProgressWaiter.await(
        move.target(),
        move.stream(),
        Duration.ofMillis(20),
        () -> Progress.read(move.target(), move.stream()).orElseThrow().hasReached(end),
        ProgressWaiter.failingAfter(Duration.ofSeconds(verifyOptions.waitSeconds)));
    return verifyOptions.snapshots(databases, move.replicated(), move.stream(), output.terminal());
  }

  private static long changes(Move move) throws SQLException {
    return Progress.read(move.target(), move.stream()).orElseThrow().changes();
  }

  private static String catalogDigest(Move move) throws SQLException {
    return new SchemaLog(move.source(), move.replicated().sourceConfig.slot()).catalogDigest();
  }

  private void requireQuiet(boolean written) {
    if (written && !force) {
      throw new RefusedException(
          "The source is still being written, and those writes would be left out. "
              + (readOnly
                  ? "Stop whatever overrides default_transaction_read_only."
                  : "Stop the application, or pass --read-only."));
    }
  }

  private void compare(Verification verification) throws SQLException, InterruptedException {
    report = verifyOptions.compare(verification, table -> true, false, output.terminal());
    if (!output.json) {
      report.lines().forEach(output::say);
    }
    if (!force && !report.isEqual()) {
      throw new RefusedException(
          report.rowsAreEqual()
              ? "Mend the definitions, or pass --rows-only. If that takes a table from the sink's role, make the role a member of the new owner first."
              : "Repair the tables that differ, or pass --force.");
    } else if (!force && !report.definitions().missingRoles().isEmpty()) {
      throw new RefusedException(
          "The target lacks "
              + String.join(", ", report.definitions().missingRoles())
              + ", and so what the source grants there. Create each, or pass --rows-only.");
    }
  }

  private void copy(Move move, Map<String, Remainder> remainders) throws SQLException {
    for (Map.Entry<String, Remainder> each : remainders.entrySet()) {
      List<String> copied = each.getValue().finish();
      data.put(each.getKey().replace(' ', '_'), copied);
      if (!copied.isEmpty()) {
        lines.add("Brought " + copied.size() + " " + each.getKey() + " up to date.");
      }
    }
    SequenceCopier.Outcome sequences =
        SequenceCopier.copy(move.source(), move.target(), move.replicated());
    data.putAll(Map.of("sequences", sequences.copied(), "missing_sequences", sequences.missing()));
    data.put(
        "unpopulated_views",
        Sql.texts(
            move.target(),
            "SELECT oid::regclass FROM pg_class WHERE relkind = 'm' AND NOT relispopulated ORDER BY oid"));
    lines.add("Copied the values of " + sequences.copied().size() + " sequences.");
    sequences
        .missing()
        .forEach(
            sequence ->
                lines.add(
                    "The target has no sequence for "
                        + sequence
                        + ". Create one before the application needs it."));
  }

  private void conclude(Move move, @Nullable ReverseStream reverse, Duration pause)
      throws SQLException, InterruptedException {
    data.put("pause_seconds", pause.toMillis() / 1e3);
    String ready =
        String.format(
            Locale.ROOT,
            "Point the application at %s. %s %.1f s.",
            databases.target(),
            readOnly
                ? "Its writes have stood still for"
                : "With --read-only its writes would have stood still for",
            pause.toMillis() / 1e3);
    output.say(ready);
    if (readOnly) {
      lines.add(
          "The old primary is read-only. To undo that, run there, and then reconnect: "
              + new ReadOnlyDatabase(move.source()).undoSql());
    }
    if (reverse == null) {
      lines.add(
          "Stream '"
              + move.stream()
              + "' is fenced, so it applies nothing more. Take it down with lockstep remove.");
      return;
    }
    lines.addAll(reverse.removeForward());
    data.put("reverse", reverse.name());
    lines.add(
        "Stream '"
            + reverse.name()
            + "' now copies its changes to "
            + databases.source()
            + ". To go back, run lockstep cutover again. To stay, run lockstep remove.");
  }

  /** Work on a session. */
  private interface Action {
    void run(Connection connection) throws SQLException;
  }

  /** A step is undone on a session of its own, since the command's may be busy or broken. */
  private static void withSession(ConnectionInfo database, Action action) throws SQLException {
    try (Connection connection = database.open()) {
      action.run(connection);
    }
  }

  private void unfence(String name) throws SQLException {
    withSession(
        databases.target(),
        target ->
            Sql.run(target, "UPDATE lockstep.streams SET fenced_at = NULL WHERE name = ?", name));
    options
        .deployedSink(name, databases.target())
        .ifPresent(sink -> ConnectorDeployer.restart(options.requiredClient(), sink));
  }
}
