package io.lockstep.sink.regroup;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.protocol.Hint;
import io.lockstep.protocol.HintCodec;
import io.lockstep.protocol.Message;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.regroup.Entry;
import io.lockstep.protocol.regroup.Facts;
import io.lockstep.protocol.regroup.Previews;
import io.lockstep.protocol.regroup.Speculations;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.Envelope;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.kafka.connect.sink.SinkRecord;

/** Reads the records of the hints' topic, for the speculations and the previews. */
record Hints(
    SinkConfig config,
    Facts facts,
    Consumer<String> describe,
    Speculations<Object> speculations,
    Previews<Object> previews) {
  private static final int HINT_BYTES = 160;

  /** How many times its text a hint takes once it is parsed. */
  private static final int GROWTH = 6;

  void read(SinkRecord record, Partition partition, Stamp stamp) {
    String text = requireNonNullElse(Stamps.text(record, Message.BODY_FIELD), "");
    Hint hint = HintCodec.read(text);
    int bytes = HINT_BYTES + GROWTH * text.length();
    if (!(hint instanceof Hint.Preview preview)) {
      speculations.offer(
          stamp,
          hint instanceof Hint.Commit && config.skips(stamp.unit()) ? new Hint.Abort() : hint,
          bytes);
      return;
    }
    preview.rows().shapes().forEach(describe);
    if (preview.shapeIds().stream().anyMatch(id -> facts.shape(id) == null)) {
      return; // The sink began to read after the preview that described it.
    }
    List<Entry<Object>> entries = new ArrayList<>();
    for (Hint.Row row : preview.rows().rows()) {
      entries.add(
          new Entry<>(
              partition,
              record.originalKafkaOffset(),
              requireNonNullElse(record.timestamp(), 0L),
              new Stamp(
                  stamp.unit(),
                  entries.size(),
                  false,
                  row.op(),
                  preview.shapeIds().get(row.shape()),
                  row.unchanged()),
              Envelope.of(row),
              0));
    }
    previews.offer(stamp.unit(), entries, bytes);
  }
}
