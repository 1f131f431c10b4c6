package io.lockstep.source.catalog;

import io.lockstep.protocol.QualifiedName;
import io.lockstep.source.wal.WalMessage;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A captured table as the catalog has it now, which may be later than the stream.
 *
 * @param publicationRelOid the OID of its own pg_publication_rel row, or 0 if it is published
 *     otherwise
 * @param lineage changes when it, or an ancestor, is attached or published anew
 * @param publicationVersion changes when the publication is altered, or a schema's publication
 *     loses the table for a while
 * @param partitions if it is published as the root, its partitions' OIDs and file nodes, with those
 *     that were created as partitions last
 * @param bornPartition whether it was created as a partition under this name, and so began empty
 * @param rowFilter the publication's condition on its rows
 * @param readable whether the connector's role can read all its rows
 * @param attributes every column that it ever had, by number
 */
public record PublishedTable(
    long oid,
    QualifiedName name,
    boolean partitioned,
    Storage storage,
    char identity,
    Family family,
    long publicationRelOid,
    String lineage,
    String publicationVersion,
    List<String> partitions,
    boolean bornPartition,
    boolean deferrableKey,
    @Nullable String rowFilter,
    boolean readable,
    List<Attribute> attributes) {
  /**
   * The table's physical storage.
   *
   * @param filenode changes when the table is rewritten or truncated
   * @param toast its TOAST table, or 0. ALTER TABLE's rewrite makes another; TRUNCATE and VACUUM
   *     FULL do not.
   * @param truncated whether TRUNCATE is known to have made the file
   */
  public record Storage(long filenode, long toast, boolean truncated) {}

  /**
   * The table's relatives by partitioning or inheritance.
   *
   * @param ancestors the partitioned tables that it is part of, nearest first
   * @param parentOids the tables that it inherits from, unless it is a partition
   * @param others the other tables in which its rows show: those that it inherits from at any
   *     depth, or its partitions
   * @param bound a partition's {@code FOR VALUES} clause, or nothing
   */
  public record Family(
      List<QualifiedName> ancestors,
      List<Long> ancestorOids,
      List<Long> parentOids,
      List<QualifiedName> others,
      String bound) {
    public static final Family NONE = new Family(List.of(), List.of(), List.of(), List.of(), "");
  }

  /**
   * One column.
   *
   * @param sent whether the stream carries its values
   * @param wireOnly whether the WAL sender sends its values only because the server would otherwise
   *     refuse updates. They are dropped, since a generated column can show what a mask hides.
   * @param keyRank its place in the primary key, from 1; or 0
   * @param version changes when the column's definition does
   * @param typeParts the fields and the labels inside its type, with the newest labels last
   * @param expression how it is generated, unless its table was locked
   */
  public record Attribute(
      String name,
      boolean dropped,
      long type,
      int modifier,
      boolean generated,
      boolean required,
      boolean sent,
      boolean wireOnly,
      boolean identifying,
      int keyRank,
      long version,
      List<String> typeParts,
      @Nullable String missing,
      @Nullable String expression) {
    public Attribute as(String otherName, boolean absent) {
      return new Attribute(
          otherName,
          absent,
          type,
          modifier,
          generated,
          required,
          sent && !absent,
          wireOnly,
          identifying,
          absent ? 0 : keyRank,
          version,
          typeParts,
          missing,
          expression);
    }
  }

  public PublishedTable as(QualifiedName otherName, List<Attribute> otherAttributes) {
    return new PublishedTable(
        oid,
        otherName,
        partitioned,
        storage,
        identity,
        family,
        publicationRelOid,
        lineage,
        publicationVersion,
        partitions,
        bornPartition,
        deferrableKey,
        rowFilter,
        readable,
        otherAttributes);
  }

  public List<QualifiedName> ancestors() {
    return family.ancestors();
  }

  /** The OID of its partition root, or 0 if it is not a partition. */
  public long root() {
    return family.ancestorOids().isEmpty()
        ? 0
        : family.ancestorOids().get(family.ancestorOids().size() - 1);
  }

  /** Its OID, and those of the tables that it is a partition of or inherits from. */
  public Stream<Long> oidAndParents() {
    return Stream.of(List.of(oid), family.ancestorOids(), family.parentOids())
        .flatMap(List::stream);
  }

  /** Its name, and then its ancestors'. */
  public List<QualifiedName> nameAndAncestors() {
    return Stream.concat(Stream.of(name), ancestors().stream()).toList();
  }

  /** Every name under which its rows can be read, its own first. */
  public List<QualifiedName> names() {
    return Stream.concat(nameAndAncestors().stream(), family.others().stream()).toList();
  }

  /** Whether a field from pgoutput is passed on, which all but {@code wireOnly} columns are. */
  public boolean carries(WalMessage.Field field) {
    return attribute(field.name()).filter(Attribute::wireOnly).isEmpty();
  }

  /** A Relation message without its {@code wireOnly} columns. */
  public WalMessage.Relation carried(WalMessage.Relation sent) {
    return new WalMessage.Relation(
        sent.oid(),
        sent.name(),
        sent.identity(),
        sent.fields().stream().filter(this::carries).toList());
  }

  /** The table as the stream would carry it now. */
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

  /**
   * The number of the column of that name, or else of a dropped one that was given it by {@link
   * #as}.
   */
  public int number(String column) {
    return 1 + attributes.stream().map(Attribute::name).toList().indexOf(column);
  }

  public Optional<Attribute> attribute(String column) {
    return attributes.stream()
        .filter(each -> !each.dropped() && each.name().equals(column))
        .findFirst();
  }
}
