package io.lockstep.source.format;

import io.debezium.config.CommonConnectorConfig;
import io.debezium.spi.schema.DataCollectionId;
import io.debezium.spi.topic.TopicNamingStrategy;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.config.SourceConfig;
import java.util.HashMap;
import java.util.HexFormat;
import java.util.Map;

/**
 * Names the tables' topics as Debezium does. Kafka refuses two topics whose names differ only by
 * '.' against '_', so the second such table gets a fallback topic.
 */
public final class TopicNames {
  private static final int MAX_LENGTH = 249;

  private final TopicNamingStrategy<DataCollectionId> strategy;

  /** The topics in use, by the name that Kafka compares them by. */
  private final Map<String, String> used = new HashMap<>();

  @SuppressWarnings("unchecked") // Debezium returns the raw type.
  public TopicNames(SourceConfig config) {
    strategy =
        config.debezium().getTopicNamingStrategy(CommonConnectorConfig.TOPIC_NAMING_STRATEGY);
  }

  public String topic(QualifiedName table, boolean fallback) {
    String topic = strategy.dataChangeTopic(SourceConfig.id(table));
    String suffix = "-" + HexFormat.of().toHexDigits((int) ControlMessageCodec.digest(table.sql()));
    return fallback
        ? topic.substring(0, Math.min(topic.length(), MAX_LENGTH - suffix.length())) + suffix
        : topic;
  }

  public void use(String topic) {
    used.putIfAbsent(topic.replace('.', '_'), topic);
  }

  /** Whether Kafka would refuse a table's own topic beside those in use. */
  public boolean needsFallback(QualifiedName table) {
    String topic = topic(table, false);
    return !used.getOrDefault(topic.replace('.', '_'), topic).equals(topic);
  }

  String transactionTopic() {
    return strategy.transactionTopic();
  }

  String schemaPrefix(QualifiedName table) {
    return strategy.recordSchemaPrefix(SourceConfig.id(table));
  }
}
