package io.lockstep.cli.run;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.deploy.ReverseNames;
import io.lockstep.cli.status.ProgressLine;
import io.lockstep.cli.status.Remedies;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.postgres.state.Progress;
import io.lockstep.postgres.state.SchemaMigrator;
import io.lockstep.postgres.state.Status;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/**
 * Shows what happens under {@code run}, and follows its cutovers. A connector that stops is shown,
 * and ends nothing: the other goes on, and other commands can mend it.
 */
public final class RunMonitor {
  private static final Duration TICK = Duration.ofMillis(500);
  private static final int TICKS_PER_LOOK = 4;

  /** Connect shows a task's old failure for a moment after it was told to restart. */
  private static final int GRACE_TICKS = 10;

  private static final DateTimeFormatter TIME =
      DateTimeFormatter.ofPattern("yyyy-MM-dd HH:mm:ss  ", Locale.ROOT);

  /** Why there is nothing more to do. */
  public enum End {
    CUT_OVER,
    REMOVED,
    INTERRUPTED
  }

  /** The first stream and its databases, which each cutover with a way back swaps. */
  public record Ends(String stream, ConnectionInfo source, ConnectionInfo target) {
    public ConnectionInfo targetOf(String current) {
      return ReverseNames.turns(current) % 2 == ReverseNames.turns(stream) % 2 ? target : source;
    }
  }

  private final Ends ends;
  private final ConnectClient connect;
  private final WorkerLog log;
  private final DiskLimit disk;
  private final Terminal terminal;
  private String stream;
  private List<String> shown = List.of();
  private String state = "";
  private int ticks;

  public RunMonitor(
      Ends ends,
      String stream,
      ConnectClient connect,
      WorkerLog log,
      DiskLimit disk,
      Terminal terminal) {
    this.ends = ends;
    this.stream = stream;
    this.connect = connect;
    this.log = log;
    this.disk = disk;
    this.terminal = terminal;
  }

  /** The stream that is running, or was last. */
  public String stream() {
    return stream;
  }

  public End watch(Cleanup cleanup) throws InterruptedException, IOException {
    while (!cleanup.isClosing()) {
      String watched = stream;
      ProgressLine line = new ProgressLine();
      try (Connection target = ends.targetOf(stream).open()) {
        for (; !cleanup.isClosing() && watched.equals(stream); Thread.sleep(TICK.toMillis())) {
          End end = ticks++ % TICKS_PER_LOOK == 0 ? look(target) : null;
          if (end != null) {
            return end;
          } else if (terminal.isInteractive()) {
            terminal.live(
                Progress.read(target, stream)
                    .map(line::describe)
                    .orElse("waiting for the first records"));
          }
        }
      } catch (SQLException e) {
        Thread.sleep(TICK.multipliedBy(TICKS_PER_LOOK).toMillis());
        End end = lookWithout(e);
        if (end != null) {
          return end;
        }
      } catch (UncheckedIOException e) {
        if (!cleanup.isClosing()) {
          throw e;
        }
      }
    }
    return End.INTERRUPTED;
  }

  /**
   * Looks on without the target, unless only a table was missing there, as while a stream is
   * removed.
   */
  private @Nullable End lookWithout(SQLException cause) throws InterruptedException, IOException {
    ticks += TICKS_PER_LOOK;
    DeployedStreams deployed = new DeployedStreams(connect.deployed());
    List<String> problems = new ArrayList<>();
    if (!SqlErrors.state(cause).startsWith("42")) {
      problems.add(
          "The target does not answer: "
              + requireNonNullElse(cause.getMessage(), "").lines().findFirst().orElse(""));
    }
    return report(deployed, problems, false);
  }

  private @Nullable End look(Connection target)
      throws SQLException, InterruptedException, IOException {
    Status status =
        SchemaMigrator.has(target, "status") ? Status.read(target, stream).orElse(null) : null;
    DeployedStreams deployed = new DeployedStreams(connect.deployed());
    if (status != null && status.state().equals("fenced")) {
      // A cutover deploys the sink of a way back before it fences, and other targets go on.
      return deployed.sinks().size() == 1 && deployed.sinks(stream).size() == 1
          ? End.CUT_OVER
          : follow(deployed);
    }
    List<String> problems = new ArrayList<>(status == null ? List.of() : status.problems());
    if (status == null || status.state().equals("stopped")) {
      problems.addAll(Status.connectionLimits(target));
    } else if (status.state().matches("loading|streaming") && !status.state().equals(state)) {
      state = status.state();
      say(
          state.equals("loading")
              ? "Loading the tables."
              : "Streaming. The target follows the source.");
    }
    return report(
        deployed,
        problems,
        status != null
            && String.valueOf(status.waitingFor()).matches("records in .*|the source connector"));
  }

  private @Nullable End report(DeployedStreams deployed, List<String> problems, boolean starved)
      throws InterruptedException, IOException {
    log.read().forEach(this::say);
    String before = stream;
    End end = follow(deployed);
    if (end != null || !before.equals(stream)) {
      return end;
    }
    for (ConnectorSpec connector :
        ticks < GRACE_TICKS ? List.<ConnectorSpec>of() : deployed.all()) {
      String error = connect.status(connector.name()).error().lines().findFirst().orElse("");
      if (!error.isEmpty()
          && !error.contains("fenced by a cutover")
          && problems.stream().noneMatch(known -> known.contains(error))) {
        problems.add(error + " (" + connector + " has stopped.)");
      }
    }
    Remedies.forStop(problems).ifPresent(problems::add);
    try {
      disk.enforce(deployed, starved).ifPresent(problems::add);
    } catch (IOException e) {
      problems.add(e.getMessage() + ". It is tried again.");
    }
    problems.stream().filter(problem -> !shown.contains(problem)).forEach(this::say);
    if (problems.isEmpty() && !shown.isEmpty()) {
      say("The target follows the source again.");
    }
    shown = problems;
    return null;
  }

  /** Turns to the way back, once a cutover has taken this stream's sink down. */
  private @Nullable End follow(DeployedStreams deployed) throws InterruptedException, IOException {
    String latest = deployed.latest(stream);
    if (!latest.equals(stream)
        && deployed.sinks(stream).stream()
            .noneMatch(sink -> sink.name().equals(stream + "-sink"))) {
      say("Cut over. Stream " + latest + " now copies changes to " + ends.targetOf(latest) + ".");
      if (deployed.connectors(stream).isEmpty()) {
        disk.forget(stream);
      }
      stream = latest;
    }
    return deployed.all().isEmpty() ? End.REMOVED : null;
  }

  private void say(String event) {
    terminal.say(TIME.format(LocalDateTime.now(ZoneId.systemDefault())) + event);
  }
}
