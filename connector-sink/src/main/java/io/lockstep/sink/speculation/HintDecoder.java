package io.lockstep.sink.speculation;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.ControlMessageCodec;
import io.lockstep.protocol.KafkaPartition;
import io.lockstep.protocol.SpeculativeMessage;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.regroup.Chunk;
import io.lockstep.scheduler.regroup.StampedRecord;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.ChangeDecoder;
import io.lockstep.sink.decode.Envelope;
import java.util.ArrayList;
import java.util.List;

/**
 * Turns one transaction's hints into changes, by way of the ordinary decoder. A table's first
 * change describes it.
 */
final class HintDecoder {
  private static final KafkaPartition NOWHERE =
      new KafkaPartition(SpeculativeMessage.TOPIC_SUFFIX, 0);

  /** Changes that lie behind the same savepoints. */
  record Stretch(int depth, List<Change> changes) {}

  private final List<TableSchema> schemas = new ArrayList<>();
  private final ChangeDecoder decoder;

  HintDecoder(SinkConfig config) {
    decoder = new ChangeDecoder(config, id -> schemas.get((int) (id - 1)));
  }

  List<Stretch> decode(CommitUnit unit, SpeculativeMessage.Rows hint) {
    hint.shapes()
        .forEach(json -> schemas.add((TableSchema) ControlMessageCodec.read(json).orElseThrow()));
    List<Stretch> stretches = new ArrayList<>();
    List<StampedRecord<Object>> records = new ArrayList<>();
    for (int i = 0; i < hint.rows().size(); i++) {
      SpeculativeMessage.Row row = hint.rows().get(i);
      Stamp stamp = new Stamp(unit, i, false, row.op(), row.shape() + 1L, row.unchanged());
      records.add(new StampedRecord<>(NOWHERE, 0, 0, stamp, Envelope.of(row), 0));
      if (i + 1 == hint.rows().size() || hint.rows().get(i + 1).depth() != row.depth()) {
        stretches.add(
            new Stretch(
                row.depth(),
                decoder
                    .decode(new Chunk<>(unit, ApplyProgress.NONE, records, 0, true, true))
                    .changes()));
        records = new ArrayList<>();
      }
    }
    return stretches;
  }
}
