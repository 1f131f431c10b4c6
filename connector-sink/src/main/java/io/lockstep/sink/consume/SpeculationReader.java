package io.lockstep.sink.consume;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.ControlMessage;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.SpeculativeMessage;
import io.lockstep.protocol.SpeculativeMessageCodec;
import io.lockstep.protocol.Stamp;
import io.lockstep.scheduler.regroup.EarlyCopyBuffer;
import io.lockstep.scheduler.regroup.SpeculationCoordinator;
import io.lockstep.scheduler.regroup.StampedRecord;
import io.lockstep.scheduler.regroup.StreamMetadata;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.Envelope;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.kafka.connect.sink.SinkRecord;

/** Reads the records of the hints' topic, for the speculations and the previews. */
record SpeculationReader(
    SinkConfig config,
    StreamMetadata metadata,
    Consumer<String> describe,
    SpeculationCoordinator<Object> speculations,
    EarlyCopyBuffer<Object> earlyCopies) {
  private static final int HINT_BYTES = 160;

  /** How many times its text a hint takes once it is parsed. */
  private static final int GROWTH = 6;

  void read(SinkRecord record, KafkaPartition partition, Stamp stamp) {
    String text = requireNonNullElse(StampReader.text(record, ControlMessage.BODY_FIELD), "");
    SpeculativeMessage message = SpeculativeMessageCodec.read(text);
    int bytes = HINT_BYTES + GROWTH * text.length();
    if (!(message instanceof SpeculativeMessage.Preview preview)) {
      speculations.offer(
          stamp,
          message instanceof SpeculativeMessage.Commit && config.skips(stamp.unit())
              ? new SpeculativeMessage.Abort()
              : message,
          bytes);
      return;
    }
    preview.rows().shapes().forEach(describe);
    if (preview.shapeIds().stream().anyMatch(id -> metadata.shape(id) == null)) {
      return; // The sink began to read after the preview that described it.
    }
    List<StampedRecord<Object>> records = new ArrayList<>();
    for (SpeculativeMessage.Row row : preview.rows().rows()) {
      records.add(
          new StampedRecord<>(
              partition,
              record.originalKafkaOffset(),
              requireNonNullElse(record.timestamp(), 0L),
              new Stamp(
                  stamp.unit(),
                  records.size(),
                  false,
                  row.op(),
                  preview.shapeIds().get(row.shape()),
                  row.unchanged()),
              Envelope.of(row),
              0));
    }
    earlyCopies.offer(stamp.unit(), records, bytes);
  }
}
