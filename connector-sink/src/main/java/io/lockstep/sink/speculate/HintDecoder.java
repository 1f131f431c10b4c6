package io.lockstep.sink.speculate;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Hint;
import io.lockstep.protocol.MessageCodec;
import io.lockstep.protocol.Partition;
import io.lockstep.protocol.Shape;
import io.lockstep.protocol.Stamp;
import io.lockstep.protocol.Unit;
import io.lockstep.protocol.regroup.Chunk;
import io.lockstep.protocol.regroup.Entry;
import io.lockstep.scheduler.Change;
import io.lockstep.sink.config.SinkConfig;
import io.lockstep.sink.decode.Decoder;
import io.lockstep.sink.decode.Envelope;
import java.util.ArrayList;
import java.util.List;

/**
 * Turns one transaction's hints into changes, by way of the ordinary decoder. A table's first
 * change describes it.
 */
final class HintDecoder {
  private static final Partition NOWHERE = new Partition(Hint.TOPIC_SUFFIX, 0);

  /** Changes that lie behind the same savepoints. */
  record Stretch(int depth, List<Change> changes) {}

  private final List<Shape> shapes = new ArrayList<>();
  private final Decoder decoder;

  HintDecoder(SinkConfig config) {
    decoder = new Decoder(config, id -> shapes.get((int) (id - 1)));
  }

  List<Stretch> decode(Unit unit, Hint.Rows hint) {
    hint.shapes().forEach(json -> shapes.add((Shape) MessageCodec.read(json).orElseThrow()));
    List<Stretch> stretches = new ArrayList<>();
    List<Entry<Object>> entries = new ArrayList<>();
    for (int i = 0; i < hint.rows().size(); i++) {
      Hint.Row row = hint.rows().get(i);
      Stamp stamp = new Stamp(unit, i, false, row.op(), row.shape() + 1L, row.unchanged());
      entries.add(new Entry<>(NOWHERE, 0, 0, stamp, Envelope.of(row), 0));
      if (i + 1 == hint.rows().size() || hint.rows().get(i + 1).depth() != row.depth()) {
        stretches.add(
            new Stretch(
                row.depth(),
                decoder.decode(new Chunk<>(unit, Cursor.NONE, entries, 0, true, true)).changes()));
        entries = new ArrayList<>();
      }
    }
    return stretches;
  }
}
