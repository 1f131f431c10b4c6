package io.lockstep.protocol;

import java.util.List;

/**
 * A record's place in the stream.
 *
 * @param schemaId the id of the table's {@link TableSchema}, or 0 if the record concerns no table
 * @param unchanged the columns, by index in the schema, whose new value was not sent
 * @param version on a writable node, the row's new version: its time, and then any remainder of
 *     additive columns that an insert replaces
 * @param packedSchemaIds the table schemas of the rows in a packed record
 */
public record Stamp(
    CommitUnit unit,
    long ordinal,
    boolean last,
    RecordType op,
    long schemaId,
    List<Integer> unchanged,
    String version,
    List<Long> packedSchemaIds) {
  public Stamp(
      CommitUnit unit,
      long ordinal,
      boolean last,
      RecordType op,
      long schemaId,
      List<Integer> unchanged) {
    this(unit, ordinal, last, op, schemaId, unchanged, "", List.of());
  }

  public Stamp versioned(String given) {
    return given.isEmpty()
        ? this
        : new Stamp(unit, ordinal, last, op, schemaId, unchanged, given, packedSchemaIds);
  }

  /** The name of the Kafka header that carries a stamp. */
  public static final String HEADER = "lockstep";

  /** The order in which one epoch writes its records. */
  public static int compare(Stamp a, Stamp b) {
    int byUnit = a.unit.to().compareTo(b.unit.to());
    return byUnit != 0 ? byUnit : Long.compare(a.ordinal, b.ordinal);
  }
}
