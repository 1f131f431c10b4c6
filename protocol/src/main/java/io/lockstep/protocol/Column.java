package io.lockstep.protocol;

import org.jspecify.annotations.Nullable;

/**
 * One column of a {@link TableSchema}.
 *
 * @param field the column's name in an envelope
 * @param base the type under any domains
 * @param identifying whether the replica identity includes it
 * @param generated whether the source computes it
 * @param required whether the source has it NOT NULL today
 * @param missing the value, as text, that rows older than the column have in it
 */
public record Column(
    String name,
    String field,
    Type type,
    Type base,
    boolean identifying,
    boolean generated,
    boolean required,
    @Nullable String missing) {
  /** A type and its modifier, such as a length, in the catalog's encoding; -1 for none. */
  public record Type(QualifiedName name, int modifier) {}
}
