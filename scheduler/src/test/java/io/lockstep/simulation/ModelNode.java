package io.lockstep.simulation;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.toSet;

import io.lockstep.protocol.synchronous.LogEntry;
import io.lockstep.protocol.synchronous.TableRows;
import io.lockstep.scheduler.synchronous.LogPosition;
import io.lockstep.scheduler.synchronous.Node;
import io.lockstep.scheduler.synchronous.Proposal;
import io.lockstep.scheduler.synchronous.Rounds;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * A synchronous node for the simulation: a database of counters with row locks, its sessions, and
 * the messages in its WAL. Before each call from its sink the rest of the world moves on, or the
 * sink dies.
 */
final class ModelNode implements Node<ModelNode.Crash> {
  static final int KEYS = 5;

  /** The sink has died, or has been replaced. */
  static final class Crash extends Exception {}

  /** A transaction that adds 1 to some counters. With none it is a call of sync(). */
  static final class Session {
    final int pid;
    final long id;
    final List<Integer> keys;
    final Map<Integer, Integer> read = new LinkedHashMap<>();
    final Set<Long> acknowledgedBefore;
    boolean sealed;
    long sealedAt;
    long frozenUntil;

    Session(int pid, long id, List<Integer> keys, Set<Long> acknowledgedBefore) {
      this.pid = pid;
      this.id = id;
      this.keys = keys;
      this.acknowledgedBefore = acknowledgedBefore;
    }
  }

  /** What a crash can take back to an earlier state. */
  private record Stored(
      Map<Integer, Integer> counters, Set<Long> applied, Set<Long> commits, LogPosition position) {
    Stored copy() {
      return new Stored(
          new HashMap<>(counters), new HashSet<>(applied), new HashSet<>(commits), position);
    }
  }

  final String name;
  final List<Session> sessions = new ArrayList<>();
  final Map<Long, Boolean> verdicts = new HashMap<>();
  final List<LogEntry> wal = new ArrayList<>();
  private final RoundsSimulation world;
  private final Map<Integer, Integer> locks = new HashMap<>();
  private Stored stored =
      new Stored(new HashMap<>(), new HashSet<>(), new HashSet<>(), LogPosition.START);
  private Stored flushed = stored.copy();
  private Rounds applying;
  private List<Integer> applyWaitsFor = List.of();

  ModelNode(String name, RoundsSimulation world) {
    this.name = name;
    this.world = world;
  }

  LogPosition position() {
    return stored.position();
  }

  Set<Long> applied() {
    return stored.applied();
  }

  Map<Integer, Integer> counters() {
    return stored.counters();
  }

  LogEntry.Sender sender() {
    return new LogEntry.Sender(name, 0, 0);
  }

  void flush() {
    flushed = stored.copy();
  }

  /** Ends every session, and loses the WAL since the last flush. */
  void crash() {
    List.copyOf(sessions).forEach(this::end);
    verdicts.clear();
    stored = flushed.copy();
  }

  void end(Session session) {
    sessions.remove(session);
    locks.values().removeIf(holder -> holder == session.pid);
  }

  /** Takes a session's next step: a lock, the seal, or the end that its verdict says. */
  void advance(Session session) {
    if (world.now < session.frozenUntil) {
      return;
    } else if (session.read.size() < session.keys.size()) {
      int key = session.keys.get(session.read.size());
      if (locks.putIfAbsent(key, session.pid) == null) {
        session.read.put(key, stored.counters().getOrDefault(key, 0));
      }
    } else if (!session.sealed) {
      session.sealed = true;
      session.sealedAt = world.now;
      propose(session);
    } else if (verdicts.get(session.id) != null) {
      if (verdicts.get(session.id)) {
        session.read.forEach((key, value) -> stored.counters().put(key, value + 1));
        stored.commits().add(session.id);
        world.require(
            stored.applied().add(session.id), "a session committed what the sink had applied");
        world.require(
            !session.keys.isEmpty() || stored.applied().containsAll(session.acknowledgedBefore),
            "sync() returned too early");
      }
      world.answered(this, session, verdicts.get(session.id));
      end(session);
    } else if (world.now - session.sealedAt > 30_000) {
      end(session);
    }
  }

  private void propose(Session session) {
    StringBuilder text = new StringBuilder();
    if (!session.keys.isEmpty()) {
      text.append("s|t|0|").append(session.keys.size()).append('|');
      session.read.forEach((key, value) -> text.append(key).append('|').append(value).append('|'));
    }
    ByteBuffer rows = ByteBuffer.wrap(text.toString().replace('|', (char) 0).getBytes(UTF_8));
    int half = rows.remaining() / 2;
    wal.add(new LogEntry.Piece(sender(), session.id, session.pid, 0, 2, rows.slice(0, half)));
    wal.add(
        new LogEntry.Piece(
            sender(), session.id, session.pid, 1, 2, rows.slice(half, rows.remaining() - half)));
  }

  @Override
  public List<Sealed> sealed() throws Crash {
    world.interleave(this);
    return sessions.stream()
        .filter(session -> session.sealed)
        .map(session -> new Sealed(session.pid, session.id, Set.of((long) session.pid)))
        .toList();
  }

  @Override
  public void claim(long round, List<Long> commits, List<Long> drops, Set<Long> ended)
      throws Crash {
    world.interleave(this);
    verdicts.keySet().removeAll(ended);
    wal.add(new LogEntry.Claim(sender(), round, commits, drops));
  }

  @Override
  public void tell(List<Proposal> yes, List<Long> no, boolean blocking) throws Crash {
    world.interleave(this);
    yes.forEach(
        proposal -> world.require(verdicts.put(proposal.id(), true) == null, "a second verdict"));
    no.forEach(id -> world.require(verdicts.put(id, false) == null, "a second verdict"));
  }

  @Override
  public void beginApply(Rounds rounds) throws Crash {
    world.interleave(this);
    applying = rounds;
  }

  @Override
  public boolean awaitApply() throws Crash {
    world.interleave(this);
    applyWaitsFor =
        sessions.stream()
            .filter(session -> applying.committedIds().contains(session.id))
            .map(session -> session.pid)
            .limit(1)
            .toList();
    if (!applyWaitsFor.isEmpty()) {
      return false;
    }
    List<Proposal> lacking = applying.lacking(stored.commits());
    List<TableRows.RowPair> changes =
        lacking.stream()
            .flatMap(proposal -> proposal.tables().stream())
            .flatMap(table -> table.changes().stream())
            .toList();
    for (TableRows.RowPair change : changes) {
      int holder = locks.computeIfAbsent(Integer.parseInt(change.before()), key -> APPLY);
      if (holder != APPLY) {
        applyWaitsFor = List.of(holder);
        return false;
      }
    }
    for (TableRows.RowPair change : changes) {
      int value = stored.counters().merge(Integer.parseInt(change.before()), 1, Integer::sum);
      world.require(
          value == Integer.parseInt(change.after()) + 1,
          "a committed transaction conflicts with another");
    }
    lacking.forEach(
        proposal ->
            world.require(stored.applied().add(proposal.id()), "a transaction is applied twice"));
    applying.committedIds().forEach(stored.commits()::remove);
    stored = new Stored(stored.counters(), stored.applied(), stored.commits(), applying.to());
    // A replaced sink may have let sessions of a later round commit.
    world.finished(
        applying.to().round(),
        stored.applied().stream().filter(id -> !stored.commits().contains(id)).collect(toSet()));
    rollBackApply();
    return true;
  }

  void rollBackApply() {
    locks.values().removeIf(holder -> holder == APPLY);
    applyWaitsFor = List.of();
  }

  @Override
  public void restartApply() throws Crash {
    world.interleave(this);
    world.seen.add(RoundsSimulation.Event.APPLY_GAVE_WAY);
    rollBackApply();
  }

  @Override
  public Map<Integer, List<Integer>> lockWaits() throws Crash {
    world.interleave(this);
    Map<Integer, List<Integer>> waits = new HashMap<>(Map.of(APPLY, applyWaitsFor));
    for (Session session : sessions) {
      Integer holder =
          session.read.size() < session.keys.size()
              ? locks.get(session.keys.get(session.read.size()))
              : null;
      waits.put(session.pid, holder == null ? List.of() : List.of(holder));
    }
    return waits;
  }

  @Override
  public void terminate(int pid) throws Crash {
    world.interleave(this);
    world.seen.add(RoundsSimulation.Event.BLOCKER_ENDED);
    sessions.stream().filter(session -> session.pid == pid).toList().forEach(this::end);
  }
}
