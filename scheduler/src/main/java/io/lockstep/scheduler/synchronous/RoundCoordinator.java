package io.lockstep.scheduler.synchronous;

import static java.util.stream.Collectors.toSet;

import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Takes one node through the rounds: it claims, gives verdicts, applies, and clears the apply's
 * way.
 *
 * <p>A claim lists only transactions that still hold their locks after all earlier rounds were
 * applied beside them, so those conflict with none. A transaction is refused only while a decided
 * round is applied. Every claim that could list it is void by then, and later ones leave it out.
 *
 * @param <E> what the node throws
 */
public final class RoundCoordinator<E extends Exception> {
  /** After this long any node drops a proposal. Its session has given up after half as long. */
  public static final long EXPIRY_MILLIS = 60_000;

  /** Keeps a claim within one record. */
  private static final int MOST_LISTED = 20_000;

  private final String name;
  private final Node<E> node;
  private final long blockerMillis;
  private final Turns turns;
  private final CommitLog log;

  /** The proposals whose verdicts the node has stored. */
  private final Set<Long> told;

  private @Nullable Rounds applying;
  private Blockers blockers;

  public RoundCoordinator(
      String name, Node<E> node, LogPosition start, Set<Long> told, long blockerMillis) {
    this.name = name;
    this.node = node;
    this.blockerMillis = blockerMillis;
    this.turns = new Turns(name);
    this.log = new CommitLog(name, start, turns);
    this.told = new HashSet<>(told);
    this.blockers = new Blockers(List.of(), blockerMillis);
  }

  public CommitLog log() {
    return log;
  }

  /** Does the next thing to finish the rounds that are decided, and says whether there was any. */
  public boolean finish(long nowMillis) throws E {
    Rounds rounds = applying;
    if (rounds == null) {
      applying = log.take();
      if (applying != null) {
        begin(applying);
      }
      return applying != null;
    } else if (node.awaitApply()) {
      applying = null;
      if (rounds.count() > 0) {
        turns.roundFinished();
      }
    } else if (rounds.count() > 0) {
      unblock(nowMillis);
    }
    return true;
  }

  public boolean isApplying() {
    return applying != null;
  }

  private void begin(Rounds rounds) throws E {
    blockers = new Blockers(rounds.committedIds(), blockerMillis);
    List<Proposal> yes =
        rounds.committed().stream()
            .filter(proposal -> proposal.node.equals(name) && !told.contains(proposal.id))
            .toList();
    tell(
        yes,
        rounds.dropped().stream()
            .filter(proposal -> proposal.node.equals(name))
            .map(Proposal::id)
            .toList(),
        false);
    node.beginApply(rounds);
  }

  /**
   * Gives each proposal one verdict at most. A round may drop the repeat of one that is committed.
   */
  private void tell(List<Proposal> yes, List<Long> refused, boolean blocking) throws E {
    yes.forEach(proposal -> told.add(proposal.id));
    List<Long> no = refused.stream().filter(id -> !told.contains(id)).distinct().toList();
    told.addAll(no);
    if (!yes.isEmpty() || !no.isEmpty()) {
      node.tell(yes, no, blocking);
    }
  }

  private void unblock(long nowMillis) throws E {
    Map<Integer, List<Integer>> waits = node.lockWaits();
    Blockers.Plan plan =
        blockers.plan(waits, waits.isEmpty() ? List.of() : node.sealed(), nowMillis);
    tell(List.of(), plan.refuse(), true);
    for (int pid : plan.terminate()) {
      node.terminate(pid);
    }
    if (plan.restart()) {
      node.restartApply();
    }
  }

  /**
   * Claims the next round if it is this node's turn. Call it only after {@link #finish} has had
   * nothing to do.
   */
  public void claimIfDue(long nowMillis) throws E {
    Collection<Proposal> open = log.open();
    if (!turns.isDue(
        open,
        open.stream().limit(1).anyMatch(proposal -> hasExpired(proposal, nowMillis)),
        nowMillis)) {
      return;
    }
    Map<Long, Node.Sealed> sealed = new HashMap<>();
    node.sealed().forEach(session -> sealed.put(session.id(), session));
    List<Long> commits = new ArrayList<>();
    List<Long> drops = new ArrayList<>();
    boolean hasRows = false;
    for (Proposal proposal : open.stream().limit(MOST_LISTED).toList()) {
      Node.Sealed session = sealed.get(proposal.id);
      boolean waits = session != null && session.xids().contains(proposal.xid);
      if (!proposal.node.equals(name) || !proposal.isWhole()) {
        if (hasExpired(proposal, nowMillis)) {
          drops.add(proposal.id);
        }
      } else if (!waits || told.contains(proposal.id)) {
        drops.add(proposal.id);
      } else if (proposal.bytes() > 0 || !hasRows) {
        // A call of sync() takes a later round than the writes before it, so that it returns after
        // they are visible.
        commits.add(proposal.id);
        hasRows |= proposal.bytes() > 0;
      }
    }
    Set<Long> ended = told.stream().filter(id -> !sealed.containsKey(id)).collect(toSet());
    told.removeAll(ended);
    node.claim(log.round() + 1, commits, drops, ended);
    turns.claimed(nowMillis);
  }

  private static boolean hasExpired(Proposal proposal, long nowMillis) {
    return nowMillis - proposal.readMillis >= EXPIRY_MILLIS;
  }

  /**
   * Whether a proposal of this node is open, so that the end of another's turn must be noticed
   * soon.
   */
  public boolean hasOpenProposal() {
    return log.open().stream().anyMatch(proposal -> proposal.node.equals(name));
  }
}
