package io.lockstep.sink.schema;

import io.lockstep.protocol.Column;
import io.lockstep.protocol.TableSchema;
import io.lockstep.scheduler.batch.Change;
import io.lockstep.scheduler.batch.TableChange;

/**
 * What the sink may assume of the stream's table schemas, and may do to the target's tables. The
 * defaults are those of one-way replication from Lockstep's source.
 */
public interface SchemaPolicy {
  SchemaPolicy STANDARD = new SchemaPolicy() {};

  /**
   * Whether a table schema is as the source's catalog has it, and every change to it is announced.
   */
  default boolean hasExactSchemas() {
    return true;
  }

  /** Whether a load may bring rows that the target has already, which it then overwrites. */
  default boolean loadsOverlapChanges() {
    return false;
  }

  /**
   * Whether the stream is the only writer. If not, the sink runs no DDL and never empties a table
   * for a load.
   */
  default boolean ownsTables() {
    return true;
  }

  /** Called with each DDL statement that the target needs. It may throw. */
  default void beforeDdl(Change cause, String statement) {}

  /** Called when a known table is described or loaded. It may throw. */
  default void beforeRedefining(TableChange change, TableSchema previous) {}

  /** Called before a known table is reloaded. It may throw. */
  default void beforeReload(TableChange load) {}

  /**
   * Called for a column that is new on the source and that the target has already. Returns whether
   * the policy will fill it in the old rows; otherwise the sink does so at once.
   *
   * @param rows the table and its relatives by partitioning, as SQL
   */
  default boolean takesOverBackfill(Change cause, Column column, String rows) {
    return false;
  }

  /** Extra advice for the error about a load into a table that has rows; or nothing. */
  default String adviceForExistingRows() {
    return "";
  }
}
