package io.lockstep.protocol;

/** One partition of a Kafka topic. */
public record KafkaPartition(String topic, int number) {
  @Override
  public String toString() {
    return topic + "-" + number;
  }
}
