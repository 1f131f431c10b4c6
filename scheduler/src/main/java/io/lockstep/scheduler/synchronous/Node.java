package io.lockstep.scheduler.synchronous;

import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * What the rounds need of a node's database. One sink at a time can give verdicts and claim.
 *
 * @param <E> what a lost connection throws
 */
public interface Node<E extends Exception> {
  /** Stands for the session that applies, among those that wait for locks. */
  int APPLY = -1;

  /** A session that has proposed, and still holds all its locks. */
  record Sealed(int pid, long id, Set<Long> xids) {}

  List<Sealed> sealed() throws E;

  /** Writes a claim to the WAL, and deletes the verdicts of transactions that have ended. */
  void claim(long round, List<Long> commits, List<Long> drops, Set<Long> ended) throws E;

  /**
   * Stores verdicts, and wakes the sessions that wait for one. {@code blocking} says that those
   * refused are in the apply's way.
   */
  void tell(List<Proposal> yes, List<Long> no, boolean blocking) throws E;

  /** Starts the transaction that finishes these rounds. */
  void beginApply(Rounds rounds) throws E;

  /** Waits a moment for that transaction, and says whether it has committed. */
  boolean awaitApply() throws E;

  /** Rolls that transaction back, and starts it again. */
  void restartApply() throws E;

  /**
   * The sessions that block {@link #APPLY}, those that block them, and so on, by the waiter's pid.
   */
  Map<Integer, List<Integer>> lockWaits() throws E;

  /** Ends a session, if it still blocks {@link #APPLY}. */
  void terminate(int pid) throws E;
}
