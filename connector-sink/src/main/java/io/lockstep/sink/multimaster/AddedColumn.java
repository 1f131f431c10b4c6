package io.lockstep.sink.multimaster;

import io.lockstep.protocol.Column;
import io.lockstep.scheduler.batch.Change;

/**
 * A column that a peer has added, and that this node already has. This node may have written it.
 *
 * @param cause the barrier that first has the column
 * @param rows the rows of the table and all its relatives by partitioning, as SQL
 */
record AddedColumn(Change cause, Column column, String rows) {}
