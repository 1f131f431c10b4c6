package io.lockstep.scheduler.synchronous;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.synchronous.LogEntry;
import io.lockstep.scheduler.regroup.BrokenStreamException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Reads the log, and decides its rounds: the first claim for a round is that round. The result
 * depends on the records alone, so every node has the same.
 */
public final class CommitLog {
  /** The remedy for a node that cannot go on from the log. */
  public static final String COPY_AGAIN =
      "Replace this node with a copy of another, as docs/synchronous.md says.";

  private final String node;
  private final Turns turns;
  private final LogPosition start;
  private final Set<Long> openAtStart;
  private final Map<Long, Proposal> open = new LinkedHashMap<>();
  private LogPosition taken;
  private List<Proposal> committed = new ArrayList<>();
  private List<Proposal> dropped = new ArrayList<>();
  private long round;
  private long expected;
  private long checksum;
  private long heartbeatMicros;
  private boolean hasNewHeartbeat;

  CommitLog(String node, LogPosition start, Turns turns) {
    this.node = node;
    this.turns = turns;
    this.start = start;
    this.taken = start;
    this.openAtStart = Set.copyOf(start.openOffsets());
    this.round = start.round();
    this.expected =
        start.openOffsets().isEmpty()
            ? Math.max(0, start.nextOffset() - 1)
            : start.openOffsets().get(0);
  }

  /** The offset of the record that must come next. */
  public long expected() {
    return expected;
  }

  /** Takes the next record. {@code entry} is null for one that is passed over. */
  public void offer(long offset, long recordChecksum, @Nullable LogEntry entry, long nowMillis) {
    if (offset > expected) {
      throw new BrokenStreamException(
          "The commit log lacks offset %s, and a node must read every record. If retention has removed it: %s If a worker has exactly.once.source.support, whose transactions leave gaps, use one without, and a new topic.prefix."
              .formatted(expected, COPY_AGAIN));
    } else if (offset < expected
        || (offset == start.nextOffset() - 1 && recordChecksum != start.checksum())) {
      throw new BrokenStreamException(
          "The commit log is not the one that this node has read up to offset %s: Kafka has lost records, or the topic was created again. Run lockstep remove on every node, make them equal, and deploy them with a new topic.prefix."
              .formatted(start.nextOffset()));
    }
    expected++;
    checksum = recordChecksum;
    if (offset < start.nextOffset() && !openAtStart.contains(offset)) {
      return;
    }
    if (entry instanceof LogEntry.Piece piece) {
      open.computeIfAbsent(piece.id(), id -> new Proposal(piece, nowMillis)).add(offset, piece);
    } else if (entry instanceof LogEntry.Claim claim) {
      turns.heardFrom(claim.sender().node());
      if (claim.round() > round) {
        decide(claim);
      }
    } else if (entry != null && entry.sender().node().equals(node)) {
      heartbeatMicros = entry.sender().micros();
      hasNewHeartbeat = true;
    }
  }

  private void decide(LogEntry.Claim claim) {
    if (claim.round() != round + 1
        || !claim.commits().stream()
            .allMatch(id -> open.containsKey(id) && open.get(id).isWhole())) {
      throw new BrokenStreamException(
          "Node %s's claim for round %s does not follow from the commit log as this node has read it, up to round %s. %s"
              .formatted(claim.sender().node(), claim.round(), round, COPY_AGAIN));
    }
    round++;
    claim.commits().forEach(id -> committed.add(requireNonNull(open.remove(id))));
    claim.drops().stream().map(open::remove).filter(Objects::nonNull).forEach(dropped::add);
  }

  /** How many rounds are decided, and not yet being applied. */
  public long waitingRounds() {
    return round - taken.round();
  }

  /** The last round that is decided. */
  long round() {
    return round;
  }

  /**
   * The open proposals, oldest first. There are none until all from before the start are read
   * again.
   */
  Collection<Proposal> open() {
    return expected < start.nextOffset() ? List.of() : open.values();
  }

  /**
   * All that was decided since the last call, or null if there is no round and no heartbeat to
   * record.
   */
  @Nullable Rounds take() {
    if (round == taken.round() && !hasNewHeartbeat) {
      return null;
    }
    List<Long> offsets =
        open.values().stream().flatMap(proposal -> proposal.offsets.stream()).sorted().toList();
    Rounds rounds =
        new Rounds(
            taken,
            new LogPosition(round, expected, checksum, offsets),
            committed,
            dropped,
            heartbeatMicros);
    taken = rounds.to();
    committed = new ArrayList<>();
    dropped = new ArrayList<>();
    hasNewHeartbeat = false;
    return rounds;
  }
}
