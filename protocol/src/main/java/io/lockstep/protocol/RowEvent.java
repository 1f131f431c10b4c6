package io.lockstep.protocol;

import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * One row change as it travels from the source to the sink: after the source's filters and masks,
 * in the columns of a {@link TableSchema}. A record may carry one, as a Debezium envelope does, or
 * many.
 *
 * @param op a type for which {@link RecordType#hasRow} holds
 * @param before the old row, of which only the identifying columns count. An update that keeps them
 *     may have none.
 * @param version as in {@link Stamp}
 */
public record RowEvent(
    RecordType op, long schemaId, @Nullable Row before, @Nullable Row after, String version) {
  public RowEvent withSchemaId(long id) {
    return new RowEvent(op, id, before, after, version);
  }

  /** The columns whose new value it does not have. */
  public List<Integer> unchanged() {
    return after == null ? List.of() : after.absent();
  }

  public int chars() {
    return Row.chars(before) + Row.chars(after);
  }
}
