package io.lockstep.source.wal;

import io.lockstep.postgres.catalog.MessageSenders;
import io.lockstep.protocol.VersionFloor;

/** What a logical message is for, by its prefix. Any role can write any of them. */
public enum MessageKind {
  /** A request for a reload. */
  RELOAD(MessageSenders.RELOAD, true),
  /** A note of a table schema that a source epoch has sent. */
  TABLE("lockstep.table", true),
  /** A note that a load is being made for a sink that joins. */
  JOIN("lockstep.join", true),
  /** A note that the connector created its slot. */
  SLOT("lockstep.slot", false),
  /** A note of how much of an initial load is in Kafka. */
  LOADED("lockstep.loaded", false),
  /** The version of the next row change. */
  VERSION("lockstep.version", false),
  /** Says that a sink made this transaction. */
  APPLIED(VersionFloor.APPLIED, false),
  /** A position that a client waits for. */
  MARK("lockstep.mark", false),
  /** An entry of the commit log of synchronous nodes. */
  COMMITS("lockstep.commits", false),
  /** One of Lockstep's that this release does not know. */
  UNKNOWN("lockstep.", true),
  /** Another program's. */
  FOREIGN("", false);

  public final String prefix;

  /** Whether it may add a unit to the stream at its position, which no early copy may pass. */
  public final boolean mayChangeStream;

  MessageKind(String prefix, boolean mayChangeStream) {
    this.prefix = prefix;
    this.mayChangeStream = mayChangeStream;
  }

  static MessageKind of(String prefix) {
    for (MessageKind kind : values()) {
      if (kind.prefix.equals(prefix)) {
        return kind;
      }
    }
    return prefix.startsWith(UNKNOWN.prefix) ? UNKNOWN : FOREIGN;
  }
}
