package io.lockstep.cli.deploy;

import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.sink.config.SinkConfigDef;
import io.lockstep.source.config.SourceConfig;
import java.util.List;
import java.util.Map;

/** The two connectors of a synchronous node. */
public record NodeConnectors(ConnectorSpec source, ConnectorSpec sink) {
  /**
   * The recommended configs with the mode's settings. The slot has the node's name, so nodes can
   * share a server.
   */
  public static NodeConnectors of(String stream, String node, ConnectionInfo database) {
    String name = stream + "-" + node;
    String slot = ConnectorSpec.slotOf(name);
    return new NodeConnectors(
        ConnectorSpec.source(stream, database)
            .named(name + "-source")
            .with(SourceConfig.COMMIT_MODE, "synchronous")
            .with(SourceConfig.NODE, node)
            .with("snapshot.mode", "no_data")
            .with("slot.name", slot)
            .with("publication.name", slot)
            // A commit waits for two records, one after the other.
            .with("producer.override.linger.ms", "0")
            .with("topic.creation.default.partitions", "1"),
        ConnectorSpec.sink(stream, database)
            .named(name + "-sink")
            .with(SinkConfigDef.COMMIT_MODE, "synchronous"));
  }

  /** The connectors of all these nodes, which are given by name. */
  public static List<ConnectorSpec> ofAll(String stream, Map<String, ConnectionInfo> nodes) {
    return nodes.entrySet().stream()
        .flatMap(node -> of(stream, node.getKey(), node.getValue()).both().stream())
        .toList();
  }

  public List<ConnectorSpec> both() {
    return List.of(source, sink);
  }
}
