package io.lockstep.cli;

import static java.util.Objects.requireNonNullElse;
import static java.util.stream.Collectors.joining;

import io.lockstep.cli.deploy.ReplicatedTables;
import io.lockstep.cli.status.ProgressLine;
import io.lockstep.cli.status.Remedies;
import io.lockstep.cli.terminal.Terminal;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.postgres.state.Progress;
import io.lockstep.postgres.state.Status;
import io.lockstep.postgres.synchronous.NodeIdentity;
import io.lockstep.postgres.synchronous.NodeSchema;
import io.lockstep.protocol.Lsn;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "status",
    description =
        "Show a stream's state and lag, and what it is waiting for. --source adds the slot, and --connect the connectors.")
final class StatusCommand implements Callable<Integer> {
  private static final String SLOT =
      """
      SELECT pg_current_wal_lsn() - restart_lsn, wal_status = 'lost' FROM pg_replication_slots
      WHERE database = current_database() AND slot_name = ?""";

  @CommandLine.Mixin DatabaseOptions databases = new DatabaseOptions();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Option(names = "--watch", description = "Keep showing it, once a second.")
  boolean watch;

  private final Map<String, @Nullable Object> data = new LinkedHashMap<>();
  private final List<String> figures = new ArrayList<>();
  private final List<String> errors = new ArrayList<>();

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    if (databases.target == null
        && databases.source != null
        && NodeOptions.isNode(databases.source)) {
      databases.target = databases.source;
    }
    options.followCutovers(databases);
    List<String> shown = List.of();
    while (true) {
      boolean healthy;
      try {
        healthy = read();
      } catch (SQLException | UncheckedIOException e) {
        if (!watch) {
          throw e;
        }
        healthy = false;
        errors.add(requireNonNullElse(e.getMessage(), "").lines().findFirst().orElse(""));
      }
      data.put("healthy", healthy);
      data.put("errors", List.copyOf(errors));
      if (!watch || output.json) {
        output.result(data, Stream.concat(figures.stream(), errors.stream()).toList());
      } else {
        if (!errors.equals(shown)) {
          errors.forEach(output::say);
        }
        output.terminal().live(String.join("  ", figures).replaceAll(": +", " "));
      }
      if (!watch) {
        return healthy ? Lockstep.YES : Lockstep.NO;
      }
      shown = List.copyOf(errors);
      Thread.sleep(1_000);
    }
  }

  private void show(String key, @Nullable Object value, String label, String text) {
    data.put(key, value);
    if (!label.isEmpty()) {
      figures.add(String.format(Locale.ROOT, "%-14s%s", label + ":", text));
    }
  }

  private boolean read() throws SQLException {
    data.clear();
    figures.clear();
    errors.clear();
    try (Connection target = databases.target().open()) {
      List<Status> all = Status.all(target);
      boolean deployedOnly =
          options.client().isPresent()
              && (all.isEmpty()
                  || (options.stream != null
                      && all.stream().noneMatch(each -> each.name().equals(options.stream))));
      String name = deployedOnly ? options.nameInConnect() : options.nameAmong(all).orElse("");
      Status status = all.stream().filter(each -> each.name().equals(name)).findAny().orElse(null);
      String state = status == null ? "not started" : status.state();
      data.put("state", state);
      show("stream", name, "stream", (name + " " + state).strip());
      if (status != null) {
        show(
            "lag_seconds",
            status.lagSeconds(),
            "lag",
            String.format(Locale.ROOT, "%.1f s", status.lagSeconds()));
        show("rows", status.changes(), "rows", String.format(Locale.ROOT, "%,d", status.changes()));
        show("lsn", Lsn.format(status.lsn()), "", "");
        show("busy_connections", status.busyConnections(), "", "");
        Progress.read(target, name).filter(Progress::loading).ifPresent(this::showLoad);
        if (NodeIdentity.exists(target)) {
          readNode(target, status);
        } else if (databases.source != null) {
          readSource(status);
        }
        show(
            "waiting_for",
            status.waitingFor(),
            status.waitingFor() == null ? "" : "waiting for",
            String.valueOf(status.waitingFor()));
        showLeftOut(new ObjectStore(target, name).leftOut());
        errors.addAll(status.problems());
        status
            .obstacle()
            .filter(unused -> options.client().isEmpty())
            .map(
                obstacle ->
                    state.equals("stopped") && options.folder().isPresent()
                        ? "lockstep run is not running. Start it again."
                        : obstacle)
            .ifPresent(errors::add);
      }
      if (status == null || state.equals("stopped")) {
        errors.addAll(Status.connectionLimits(target));
      }
      options.client().ifPresent(client -> readConnect(client, name));
      Remedies.forStop(errors).ifPresent(errors::add);
      return status != null && status.obstacle().isEmpty() && errors.isEmpty();
    }
  }

  /**
   * Names each object that is left out for a reason of its own. The JSON also has those that need
   * them.
   */
  private void showLeftOut(List<ObjectStore.Entry> entries) {
    Map<String, @Nullable String> reasons = new TreeMap<>();
    entries.forEach(entry -> reasons.put(entry.object(), entry.leftOut()));
    data.put("left_out", reasons);
    reasons.forEach(
        (object, reason) -> {
          if (!watch && reason != null && !reason.startsWith(Definitions.NEEDS)) {
            figures.add(String.format(Locale.ROOT, "%-14s%s: %s", "left out:", object, reason));
          }
        });
  }

  private void showLoad(Progress progress) {
    show(
        "load_share",
        progress.loadedShare(),
        "load",
        output.terminal().bar(progress.loadedShare()) + ProgressLine.timeLeft(progress));
    show(
        "load_seconds_left",
        progress.loadTimeLeft(System.currentTimeMillis()).map(Duration::toSeconds).orElse(null),
        "",
        "");
  }

  private void readNode(Connection node, Status status) throws SQLException {
    data.remove("lsn");
    show("offset", status.lsn(), "", "");
    if (Sql.anyTrue(node, "SELECT has_table_privilege('lockstep.rounds', 'SELECT')")) {
      long round = Sql.number(node, "SELECT round FROM lockstep.rounds");
      show("round", round, "round", String.format(Locale.ROOT, "%,d", round));
    }
    int waiting = new NodeSchema(node).sealedSessions().size();
    show("waiting_commits", waiting, "commits", waiting + " waiting");
  }

  private void readSource(Status status) throws SQLException {
    ReplicatedTables replicated = options.replicatedTables(status.name(), databases);
    try (Connection source = databases.source().open()) {

      long behind =
          Sql.query(
                  source,
                  "SELECT greatest(0, pg_current_wal_lsn() - ?::pg_lsn)",
                  row -> row.getLong(1),
                  Lsn.format(status.lsn()))
              .get(0);
      show("lag_bytes", behind, "behind", Terminal.size(behind));
      Map<Long, Boolean> slot =
          Sql.map(
              source,
              SLOT,
              row -> row.getLong(1),
              row -> row.getBoolean(2),
              replicated.sourceConfig.slot());
      List<Long> held = List.copyOf(slot.keySet());
      if (slot.containsValue(true)) {
        errors.add(
            "Slot "
                + replicated.sourceConfig.slot()
                + " is lost: the source has removed WAL that it needs (see max_slot_wal_keep_size)."
                + " To load everything again, run lockstep restart --load.");
      }
      show(
          "slot_bytes",
          held.isEmpty() ? null : held.get(0),
          "slot holds",
          held.isEmpty()
              ? "unknown: no slot " + replicated.sourceConfig.slot() + "; pass --connect or --data"
              : Terminal.size(held.get(0)));
    }
  }

  private void readConnect(ConnectClient connect, String name) {
    Map<String, String> states = new LinkedHashMap<>();
    for (ConnectorSpec connector : options.deployed().connectors(name)) {
      ConnectClient.Status status = connect.status(connector.name());
      states.put(connector.name(), status.state());
      if (!status.state().equals("RUNNING")) {
        errors.removeIf(
            known ->
                !status.error().isEmpty()
                    && known.contains(status.error().lines().findFirst().orElseThrow()));
        errors.add(connector + " is " + status.state() + ". " + status.error());
      }
    }
    show(
        "connectors",
        states,
        watch ? "" : "connectors",
        states.entrySet().stream()
            .map(each -> each.getKey() + " " + each.getValue())
            .collect(joining(", ")));
  }
}
