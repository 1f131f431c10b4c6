/** The replication slot, the WAL sender and pgoutput. */
@NullMarked
package io.lockstep.source.wal;

import org.jspecify.annotations.NullMarked;
