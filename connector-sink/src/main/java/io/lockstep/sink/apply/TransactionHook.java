package io.lockstep.sink.apply;

import io.lockstep.scheduler.batch.Batch;
import java.sql.SQLException;

/** Adds statements to each transaction of the target. Every worker's thread calls it. */
public interface TransactionHook {
  /** Called before the first row of a transaction that may have rows. */
  default void afterBegin(StatementPipeline statements) throws SQLException {}

  /** Called with the transaction's last batch. */
  default void beforeCommit(StatementPipeline statements, Batch batch) throws SQLException {}
}
