package io.lockstep.scheduler.batch;

import io.lockstep.protocol.ApplyProgress;
import io.lockstep.protocol.CommitUnit;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * What one connection does next. Most batches are a whole target transaction; a large unit, or held
 * units with the one that ends them, are one transaction made of several batches, all for the same
 * worker.
 *
 * @param turn its transaction's place in the commit order
 * @param last the last unit of its transaction
 * @param begins whether it begins its transaction. One that is still open is rolled back.
 * @param beginsUnit whether it starts with the start of a unit. A unit that has not ended is rolled
 *     back.
 * @param independent the statement groups that no earlier uncommitted batch has a bearing on
 * @param dependent the statement groups that wait until every earlier batch has committed
 * @param changes what the statement groups add up to, in source order
 * @param inOrder whether the changes are applied in source order, with no statement groups: they
 *     have a barrier, or a {@link SerialFallback} asks for it
 * @param applied the open transaction that has its rows already, which it only commits
 */
public record Batch(
    long turn,
    int worker,
    ApplyProgress from,
    ApplyProgress to,
    CommitUnit last,
    boolean begins,
    boolean commits,
    boolean beginsUnit,
    boolean endsUnit,
    List<StatementGroup> independent,
    List<StatementGroup> dependent,
    List<Change> changes,
    boolean inOrder,
    @Nullable OpenTransaction applied,
    int transactions,
    long rows,
    long bytes) {}
