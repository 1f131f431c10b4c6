package io.lockstep.cli;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.embedded.ConnectClient;
import io.lockstep.embedded.Connector;
import java.io.IOException;
import java.sql.SQLException;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

@CommandLine.Command(
    name = "deploy",
    description =
        "Validate and create a stream's two connectors from the recommended configs, or print them.")
final class DeployCommand implements Callable<Integer> {

  /** What can be printed. */
  enum Format {
    JSON,
    STRIMZI
  }

  @CommandLine.Mixin Endpoints endpoints = new Endpoints();
  @CommandLine.Mixin StreamOptions options = new StreamOptions();
  @CommandLine.Mixin Output output = new Output();

  @CommandLine.Option(
      names = "--print",
      paramLabel = "json|strimzi",
      description =
          "Print the connectors, and reach no server. The JSON has the passwords; Strimzi's YAML reads them from a Secret.")
  @Nullable Format print;

  @CommandLine.Option(
      names = "--sink",
      paramLabel = "NAME",
      description =
          "The sink connector's name, for a stream with several targets. Default: the stream's, and -sink.")
  @Nullable String sinkName;

  @CommandLine.Option(
      names = "--cluster",
      paramLabel = "NAME",
      description = "For Strimzi, the KafkaConnect resource. Default: ${DEFAULT-VALUE}.")
  String cluster = "lockstep";

  @CommandLine.Option(
      names = "--secret",
      paramLabel = "NAMESPACE/NAME",
      description =
          "For Strimzi, the Secret with source-password and target-password. Default: ${DEFAULT-VALUE}.")
  String secret = "kafka/lockstep";

  @CommandLine.Option(
      names = {"-y", "--yes"},
      description = "Publish tables that have no replica identity without asking.")
  boolean yes;

  @Override
  public Integer call() throws SQLException, IOException, InterruptedException {
    String name = options.newName(endpoints.source());
    Connector source = options.overrides.onSource(Connector.source(name, endpoints.source()));
    String named = requireNonNullElse(sinkName, name + "-sink");
    Connector sink =
        options.overrides.onSink(Connector.sink(name, endpoints.target())).named(named);
    if (print != null) {
      System.out.print(
          print == Format.JSON
              ? Manifests.json(source, sink)
              : Manifests.strimzi(source, sink, cluster, secret));
      return Lockstep.YES;
    }
    ConnectClient connect = options.requiredClient();
    endpoints.requireDistinct();
    source =
        replacing(
            source,
            options.deployedSource(name).stream().toList(),
            "database.hostname",
            "database.port",
            "database.dbname",
            "slot.name");
    sink =
        replacing(
            sink,
            options.deployedSinks(name).stream().filter(each -> each.name().equals(named)).toList(),
            "connection.url");
    if (!yes && !Footprint.mayPublish(endpoints.source(), source, output.terminal())) {
      return Lockstep.NO;
    }
    List<Connector> connectors = List.of(source, sink);
    Connectors.deploy(connect, connectors);
    connectors.forEach(connector -> Connectors.restart(connect, connector));
    output.result(
        Map.of("stream", name, "connectors", connectors.stream().map(Connector::name).toList()),
        List.of(
            "Deployed "
                + source
                + " and "
                + sink
                + ". Follow stream '"
                + name
                + "' with lockstep status --watch."));
    return Lockstep.YES;
  }

  /** A second deploy changes a stream's settings, but never points it at other databases. */
  private static Connector replacing(
      Connector connector, List<Connector> deployed, String... fixed) {
    for (Connector old : deployed) {
      for (String key : fixed) {
        if (!old.config()
            .getOrDefault(key, "")
            .replaceFirst("\\?.*", "")
            .equals(connector.config().getOrDefault(key, "").replaceFirst("\\?.*", ""))) {
          throw new IllegalStateException(
              "Connector "
                  + old
                  + " exists with another "
                  + key
                  + ". Give this stream another name with --stream, or run lockstep remove first.");
        }
      }
    }
    return deployed.isEmpty() ? connector : connector.named(deployed.get(0).name());
  }
}
