package io.lockstep.sink.metrics;

/** The stages of a transaction between its commit on the source and its commit on the target. */
public enum Stage {
  /** Until Kafka's producer takes its last record. */
  CAPTURE,
  /** In Kafka, and until the sink has all of it and all before it. */
  REGROUP,
  CONNECTION_WAIT,
  APPLY,
  TURN_WAIT,
  COMMIT
}
