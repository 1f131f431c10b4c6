package io.lockstep.cli;

import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.protocol.Lsn;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.config.SinkConfigDef;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "skip",
    description =
        "Leave out the transaction that the sink has stopped at, and restart it. Its changes are kept in lockstep.conflicts. With --object, leave out an object instead.")
final class SkipCommand implements Callable<Integer> {
  private static final Pattern HINT =
      Pattern.compile("skip\\.transactions=(\\p{XDigit}+/\\p{XDigit}+)");

  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Parameters(
      paramLabel = "LSN",
      arity = "0..1",
      description = "The transaction. Default: the one that the sink's error names.")
  @Nullable String given;

  @CommandLine.Option(
      names = "--object",
      paramLabel = "NAME",
      description =
          "Under schema.evolution=full, an object as an error names it, such as 'extension postgis'. All that depends on it is left out too.")
  @Nullable String object;

  @CommandLine.Option(
      names = {"-y", "--yes"},
      description = "Do not ask.")
  boolean yes;

  @Override
  public Integer call() throws IOException {
    ConnectClient connect = options.requiredClient();
    String name = options.nameInConnect();
    List<ConnectorSpec> all = options.deployedSinks(name);
    if (all.stream().anyMatch(DeployedStreams::commitsSynchronously)) {
      throw NodeOptions.refusal("skip");
    }
    List<ConnectorSpec> sinks =
        all.size() == 1
            ? all
            : all.stream().filter(each -> connect.status(each.name()).hasFailed()).toList();
    if (sinks.size() != 1) {
      throw new CommandException(
          "Stream '"
              + name
              + "' has "
              + all.size()
              + " sinks, of which "
              + sinks.size()
              + " have stopped. Set skip.transactions on the one that you mean.");
    }
    ConnectorSpec sink = sinks.get(0);
    if (object != null) {
      return skipObject(connect, sink, object.strip());
    }
    String error = connect.status(sink.name()).error();
    Matcher hint = HINT.matcher(error);
    if (given == null && !hint.find()) {
      output.result(
          Map.of("skipped", List.of()),
          List.of(
              error.isEmpty()
                  ? sink + " has not stopped, so there is nothing to skip."
                  : sink + " stopped at something that a skip does not mend. " + error));
      return Lockstep.NO;
    }
    String lsn = Lsn.format(Lsn.parse(given != null ? given : hint.group(1)));
    if (!yes) {
      output.say(error);
      if (!output.terminal().confirm("Leave transaction " + lsn + " out of the target?")) {
        output.result(Map.of("skipped", List.of()), List.of("Nothing was changed."));
        return Lockstep.NO;
      }
    }
    String earlier = sink.config().getOrDefault(SinkConfigDef.SKIP, "");
    ConnectorDeployer.redeploy(
        connect, sink.with(SinkConfigDef.SKIP, earlier.isBlank() ? lsn : earlier + "," + lsn));
    output.result(
        Map.of("skipped", List.of(lsn)),
        List.of(
            "Restarted "
                + sink
                + " to skip transaction "
                + lsn
                + ". The target may now differ from the source: run lockstep verify."));
    return Lockstep.YES;
  }

  private int skipObject(ConnectClient connect, ConnectorSpec sink, String name)
      throws IOException {
    if (given != null) {
      throw new CommandException("Give an LSN or --object, not both.");
    } else if (!sink.config()
        .getOrDefault(SinkConfigDef.EVOLUTION, "")
        .strip()
        .equalsIgnoreCase("full")) {
      throw new CommandException(
          "Only a sink with schema.evolution=full copies objects. To leave a table out, use table.exclude.list.");
    }
    String earlier = sink.config().getOrDefault(SinkConfigDef.SKIP_OBJECTS, "");
    String objects = earlier.isBlank() ? name : earlier + "; " + name;
    SinkConfig.parseObjects(objects);
    if (!yes
        && !output
            .terminal()
            .confirm("Leave " + name + " and all that depends on it out of the target?")) {
      output.result(Map.of("skipped", List.of()), List.of("Nothing was changed."));
      return Lockstep.NO;
    }
    ConnectorDeployer.redeploy(connect, sink.with(SinkConfigDef.SKIP_OBJECTS, objects));
    output.result(
        Map.of("skipped", List.of(name)),
        List.of(
            "Restarted "
                + sink
                + " to leave out "
                + name
                + ". lockstep status lists what is left out."));
    return Lockstep.YES;
  }
}
