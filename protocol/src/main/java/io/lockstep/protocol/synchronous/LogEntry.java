package io.lockstep.protocol.synchronous;

import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.IntStream;

/** One record of the commit log. */
public sealed interface LogEntry {
  /** The log is partition 0 of the topic with this after {@code topic.prefix}. */
  String TOPIC_SUFFIX = ".lockstep-commits";

  /**
   * Who wrote an entry, and when by that server's clock.
   *
   * @param installation a random number, which tells the node from an earlier one of its name
   */
  record Sender(String node, long installation, long micros) {}

  Sender sender();

  /**
   * A part of a transaction that asks to commit. The parts' bytes together are its {@link
   * TableRows}.
   *
   * @param xid its transaction id on its own node
   */
  record Piece(Sender sender, long id, long xid, int index, int count, ByteBuffer rows)
      implements LogEntry {
    /** Fits the default limits of Kafka's producer and broker. */
    static final int MOST_BYTES = 512 << 10;

    /** Splits a whole proposal. A repeat is split alike, so pieces of the two can be mixed. */
    public List<Piece> split() {
      int pieces = Math.max(1, (rows.remaining() + MOST_BYTES - 1) / MOST_BYTES);
      return IntStream.range(0, pieces)
          .mapToObj(
              i ->
                  new Piece(
                      sender,
                      id,
                      xid,
                      i,
                      pieces,
                      rows.slice(
                          rows.position() + i * MOST_BYTES,
                          Math.min(MOST_BYTES, rows.remaining() - i * MOST_BYTES))))
          .toList();
    }
  }

  /** Asks for a round, with the ids of the proposals that it would commit and drop. */
  record Claim(Sender sender, long round, List<Long> commits, List<Long> drops)
      implements LogEntry {}

  /** Shows a sink that its node's messages reach the log. */
  record Heartbeat(Sender sender) implements LogEntry {}
}
