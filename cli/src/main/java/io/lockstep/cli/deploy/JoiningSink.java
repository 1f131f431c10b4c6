package io.lockstep.cli.deploy;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.protocol.JoinTopics;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.config.SourceConfigValidator;
import java.util.UUID;

/**
 * A sink that joins a running stream, and the source connector that loads it.
 *
 * @param loader a copy of the stream's source connector, so that the same filters and masks apply
 */
public record JoiningSink(ConnectorSpec loader, ConnectorSpec sink) {
  /** The settings by which a sink goes on with its load. */
  public static final String SINK_KEYS = "join\\.name|topics\\.regex";

  public static boolean isPossible(ConnectorSpec source) {
    return !DeployedStreams.isDebezium(source) && source.get("node.name").isEmpty();
  }

  public static JoiningSink of(ConnectorSpec source, ConnectorSpec sink) {
    JoinTopics topics =
        new JoinTopics(source.get("topic.prefix"), UUID.randomUUID().toString().substring(0, 8));
    return new JoiningSink(
        (DeployedStreams.hasForeignTopics(source)
                ? source.with("transforms", null)
                : packedIfPossible(source.with(SourceConfig.FORMAT, null), sink))
            .with("name", null)
            .with(JoinTopics.SETTING, topics.name())
            .named(sink.name() + "-load-" + topics.name()),
        sink.with(JoinTopics.SETTING, topics.name()).with("topics.regex", topics.regex()));
  }

  /**
   * Chooses packed records for topics that only this sink reads, unless a setting needs Debezium's.
   */
  public static ConnectorSpec packedIfPossible(ConnectorSpec source, ConnectorSpec sink) {
    boolean keyed =
        !SourceConfigValidator.unpackable(source.config()).isEmpty()
            || !sink.get("transforms").isEmpty()
            || !sink.get("value.converter").equals(source.get("value.converter"));
    return keyed || source.config().containsKey(SourceConfig.FORMAT)
        ? source
        : source.with(SourceConfig.FORMAT, "packed");
  }
}
