package io.lockstep.source.postgres;

import io.lockstep.protocol.Name;
import java.util.List;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/**
 * A captured table as the catalog has it now, which may be later than the stream.
 *
 * @param filenode changes when the table is rewritten or truncated
 * @param root the partitioned table at the top, or 0
 * @param membership the publication's entry for this very table, or 0 if it is in by other means
 * @param lineage changes when it, or an ancestor, is attached or published anew
 * @param partitions if it is published in their place, its partitions and their files, with those
 *     that began empty last
 * @param bornPartition whether it was created as a partition, and so began empty
 * @param rowFilter the publication's condition on its rows
 * @param attributes every column that it ever had, by number
 */
public record CatalogTable(
    long oid,
    Name name,
    boolean partitioned,
    long filenode,
    char identity,
    long root,
    List<Name> ancestors,
    long membership,
    String lineage,
    List<String> partitions,
    boolean bornPartition,
    boolean deferrableKey,
    @Nullable String rowFilter,
    List<Attribute> attributes) {

  /**
   * One column.
   *
   * @param sent whether the WAL stream has its values
   * @param keyRank its place in the primary key, from 1; or 0
   * @param version changes when the column's definition does
   * @param typeParts the fields and the labels inside its type, with the newest labels last
   */
  public record Attribute(
      String name,
      boolean dropped,
      long type,
      int modifier,
      boolean generated,
      boolean required,
      boolean sent,
      boolean identifying,
      int keyRank,
      long version,
      List<String> typeParts,
      @Nullable String missing) {}

  /** The table as the WAL stream would describe it now. */
  public WalMessage.Relation relation() {
    return new WalMessage.Relation(
        oid,
        name,
        identity,
        attributes.stream()
            .filter(Attribute::sent)
            .map(
                column ->
                    new WalMessage.Field(
                        column.name(), column.type(), column.modifier(), column.identifying()))
            .toList());
  }

  public Optional<Attribute> attribute(String column) {
    return attributes.stream()
        .filter(each -> !each.dropped() && each.name().equals(column))
        .findFirst();
  }
}
