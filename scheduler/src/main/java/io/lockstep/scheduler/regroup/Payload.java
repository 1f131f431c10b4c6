package io.lockstep.scheduler.regroup;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.RowEvent;
import java.util.List;

/** What a chunk holds for the decoder. Each payload decodes to any number of changes. */
public sealed interface Payload
    permits StampedRecord, Payload.Rows, Payload.TableMarker, Payload.Applied {
  /** Parsed row changes. They belong to {@code unit}, whose kind may differ from the chunk's. */
  record Rows(CommitUnit unit, List<RowEvent> events) implements Payload {}

  /** A TRUNCATE, LOAD or DESCRIBE of one table. */
  record TableMarker(CommitUnit unit, RecordType op, long schemaId) implements Payload {}

  /** Stands for rows that an open transaction of the target already has. It decodes to nothing. */
  non-sealed interface Applied extends Payload {
    int rows();
  }
}
