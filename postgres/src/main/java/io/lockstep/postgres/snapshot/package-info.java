/** Exported snapshots, which several connections share and read by page range. */
@NullMarked
package io.lockstep.postgres.snapshot;

import org.jspecify.annotations.NullMarked;
