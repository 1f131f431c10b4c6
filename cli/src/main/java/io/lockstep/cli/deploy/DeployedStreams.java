package io.lockstep.cli.deploy;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.JoinTopics;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.source.config.SourceConfig;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/** The connectors that a Connect cluster has, by the streams that they belong to. */
public record DeployedStreams(List<ConnectorSpec> all) {
  private static boolean isSource(ConnectorSpec connector) {
    return connector.get("connector.class").matches(".*(LockstepSource|Postgres)(Connector)?");
  }

  public static boolean isDebezium(ConnectorSpec source) {
    return !source.get("connector.class").contains("Lockstep");
  }

  /**
   * Whether a source connector of Lockstep's writes topics for other consumers, which outlive its
   * sinks.
   */
  public static boolean hasForeignTopics(ConnectorSpec source) {
    return SourceConfig.Format.of(source.get(SourceConfig.FORMAT)) == SourceConfig.Format.DEBEZIUM;
  }

  public static boolean commitsSynchronously(ConnectorSpec connector) {
    return connector.get(SourceConfig.COMMIT_MODE).equalsIgnoreCase("synchronous");
  }

  /** The source connectors that stream. */
  public List<ConnectorSpec> sources() {
    return all.stream()
        .filter(each -> isSource(each) && each.get(JoinTopics.SETTING).isEmpty())
        .toList();
  }

  public Optional<ConnectorSpec> named(String name) {
    return all.stream().filter(each -> each.name().equals(name)).findAny();
  }

  public Optional<ConnectorSpec> source(String stream) {
    return sources(stream).stream().findFirst();
  }

  /** The stream's source, or one for each of its synchronous nodes. */
  private List<ConnectorSpec> sources(String stream) {
    return sources().stream().filter(each -> each.get("topic.prefix").equals(stream)).toList();
  }

  /** The source connectors that each load one of the stream's sinks. */
  public List<ConnectorSpec> loaders(String stream) {
    return all.stream()
        .filter(
            each ->
                isSource(each)
                    && !each.get(JoinTopics.SETTING).isEmpty()
                    && each.get("topic.prefix").equals(stream))
        .toList();
  }

  public List<ConnectorSpec> sinks() {
    return all.stream()
        .filter(each -> each.get("connector.class").endsWith("LockstepSinkConnector"))
        .toList();
  }

  /** The stream's sinks: one for each target. */
  public List<ConnectorSpec> sinks(String stream) {
    return sinks().stream()
        .filter(
            sink ->
                Stream.of(ControlMessage.TOPIC_SUFFIX, ".transaction")
                    .anyMatch(
                        suffix -> SinkConfig.subscription(sink.config()).test(stream + suffix)))
        .toList();
  }

  /** The stream that cutovers have put in this one's place, or else this one. */
  public String latest(String stream) {
    return sources().stream()
        .map(source -> source.get("topic.prefix"))
        .filter(
            name ->
                ReverseNames.base(name).equals(ReverseNames.base(stream))
                    && ReverseNames.turns(name) > ReverseNames.turns(stream))
        .max(Comparator.comparingInt(ReverseNames::turns))
        .orElse(stream);
  }

  public List<ConnectorSpec> connectors(String stream) {
    return Stream.of(sources(stream), loaders(stream), sinks(stream))
        .flatMap(List::stream)
        .toList();
  }
}
