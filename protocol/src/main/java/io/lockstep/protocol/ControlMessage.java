package io.lockstep.protocol;

/** What a record of the control topic says. {@link ControlMessageCodec} gives the format. */
public sealed interface ControlMessage
    permits TableSchema, ServerIdentity, DeliveryWatermark, VersionFloor, ProblemList {
  /** Follows {@code topic.prefix} in the control topic's name. Only partition 0 is used. */
  String TOPIC_SUFFIX = ".lockstep";

  /** The field of a control record that has the source's {@code topic.prefix}. */
  String NAME_FIELD = "name";

  /** The field of a control record that has the message, or null. */
  String BODY_FIELD = "message";
}
