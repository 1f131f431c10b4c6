package io.lockstep.source.speculation;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.protocol.CommitUnit;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.protocol.speculation.SpeculativeMessage;
import io.lockstep.protocol.speculation.SpeculativeMessageCodec;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.wal.WalMessage;

/** Sends speculative messages, outside any unit. */
public record SpeculationPublisher(Publisher publisher) {
  /** A message's size limit: a third of Kafka's default of 1 MB, as escaping can treble it. */
  static final int MOST_BYTES = 330_000;

  /**
   * Ends an earlier epoch's speculations. That also creates the topic before the sink hears of this
   * epoch and looks for it.
   */
  public void abortEarlier() {
    send(inProgress(0), 0, new SpeculativeMessage.Abort());
  }

  /** The unit for the stamps of a transaction that has not committed. */
  CommitUnit inProgress(long xid) {
    return publisher.unit(
        CommitUnit.Kind.TRANSACTION, publisher.position(), publisher.position(), xid, 0);
  }

  CommitUnit committed(StreamPosition from, WalMessage.Begin begin) {
    return publisher.unit(
        CommitUnit.Kind.TRANSACTION,
        from,
        StreamPosition.at(begin.commitLsn() + 1),
        begin.xid(),
        begin.micros());
  }

  /** Sends a message unless it is too long, and says whether it did. */
  boolean send(CommitUnit unit, long ordinal, SpeculativeMessage message) {
    String text = SpeculativeMessageCodec.write(message);
    boolean fits = text.getBytes(UTF_8).length <= MOST_BYTES;
    if (fits) {
      publisher.sendExtra(unit, ordinal, SpeculativeMessage.TOPIC_SUFFIX, text);
    }
    return fits;
  }

  /** About how long a row change is in a message. */
  static int bytes(RowEvent event) {
    return 24
        + event.chars()
        + 5
            * ((event.before() == null ? 0 : event.before().size())
                + (event.after() == null ? 0 : event.after().size()));
  }
}
