package io.lockstep.cli;

import io.lockstep.cli.deploy.ConnectorDeployer;
import io.lockstep.cli.deploy.DeployedStreams;
import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.sink.config.SinkConfigDef;
import java.io.IOException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "restart",
    description = "Restart a stream's connectors that have stopped, once the cause is mended.")
final class RestartCommand implements Callable<Integer> {
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Option(
      names = "--load",
      description =
          "Load every target of the stream again, as after its slot was lost. Readers see a partial database meanwhile.")
  boolean load;

  @CommandLine.Option(
      names = {"-y", "--yes"},
      description = "Do not ask.")
  boolean yes;

  @Override
  public Integer call() throws IOException, InterruptedException {
    ConnectClient connect = options.requiredClient();
    String name = options.nameInConnect();
    if (load
        && options.deployedSource(name).filter(DeployedStreams::commitsSynchronously).isPresent()) {
      throw NodeOptions.refusal("restart --load");
    }
    List<ConnectorSpec> connectors =
        options.deployed().connectors(name).stream()
            .filter(each -> load || !connect.status(each.name()).state().equals("RUNNING"))
            .toList();
    if (connectors.isEmpty()
        || (load
            && !yes
            && !output
                .terminal()
                .confirm("Replace the rows of every target of stream '" + name + "'?"))) {
      output.result(
          Map.of("restarted", List.of()),
          List.of(
              connectors.isEmpty()
                  ? "No connector of stream '" + name + "' has stopped."
                  : "Nothing was changed."));
      return Lockstep.NO;
    }
    if (load) {
      loadAgain(connect, name);
    } else {
      connectors.forEach(connector -> ConnectorDeployer.restart(connect, connector));
    }
    List<String> names = connectors.stream().map(ConnectorSpec::name).toList();
    output.result(
        Map.of("restarted", names),
        List.of(
            "Restarted "
                + String.join(" and ", names)
                + ". Follow it with lockstep status --watch."));
    return Lockstep.YES;
  }

  private void loadAgain(ConnectClient connect, String name) throws InterruptedException {
    ConnectorSpec source =
        options
            .deployedSource(name)
            .orElseThrow(
                () ->
                    new CommandException(
                        "Connect has no source connector of stream '"
                            + name
                            + "'. Run lockstep deploy."));
    ConnectorDeployer.stop(connect, source);
    connect.resetOffsets(source.name());
    if (source.get("snapshot.mode").equalsIgnoreCase("no_data")) {
      connect.deploy(source.with("snapshot.mode", null));
    }
    ConnectorDeployer.restart(connect, source);
    // A sink that started before the load is in Kafka would stop again at what had stopped it.
    while (!connect.hasOffsets(source.name())) {
      ConnectorDeployer.requireHealthy(connect, List.of(source));
      output.terminal().live("waiting for the load to begin");
      Thread.sleep(500);
    }
    options
        .deployedSinks(name)
        .forEach(
            sink ->
                ConnectorDeployer.redeploy(
                    connect, sink.with(SinkConfigDef.EXISTING_ROWS, "replace")));
  }
}
