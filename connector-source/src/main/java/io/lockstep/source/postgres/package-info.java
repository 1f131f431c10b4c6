/** Talks to the source database: its catalog, its slot, its WAL and its snapshots. */
@NullMarked
package io.lockstep.source.postgres;

import org.jspecify.annotations.NullMarked;
