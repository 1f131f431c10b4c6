package io.lockstep.source.multimaster;

import static java.util.Objects.requireNonNullElse;

import io.lockstep.source.capture.CaptureExtension;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.MessageKind;
import io.lockstep.source.wal.SourceServer;
import io.lockstep.source.wal.WalMessage;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Capture on a writable node. It gives each row change the version that the table's trigger wrote
 * to the WAL just before it, and leaves out what a sink applied here from a peer.
 *
 * <p>A sink marks its transactions with a logical message, but any role can write that. So a change
 * in a marked transaction is still sent if the trigger fired for it, which it never does for a
 * sink.
 */
public final class NodeCapture implements CaptureExtension {
  /** Matches a row version. It repeats no group, as that would overflow the stack on long text. */
  private static final Pattern VERSION = Pattern.compile("[1-9]\\d{0,17}(~[\\w.~-]*+)?");

  private final SourceConfig config;
  private final VersionTriggerInstaller triggers;
  private final VersionFloorEmitter floors;
  private boolean marked;

  /** The version of the next change, or null if no trigger has fired for it. */
  private @Nullable String version;

  public NodeCapture(SourceConfig config, Connection connection, Clock clock) {
    this.config = config;
    this.triggers = new VersionTriggerInstaller(config, connection);
    this.floors = new VersionFloorEmitter(new SourceServer(connection), clock);
  }

  @Override
  public void prepareTables() throws SQLException {
    triggers.install();
  }

  @Override
  public String loadCondition(Connection snapshot, PublishedTable table, String alias)
      throws SQLException {
    return new VersionTriggerInstaller(config, snapshot).isOwnRow(table, alias);
  }

  @Override
  public boolean needsLogicalMessages() {
    return true;
  }

  @Override
  public void onMessage(WalMessage message) {
    if (message instanceof WalMessage.Begin) {
      marked = false;
      version = null;
    } else if (message instanceof WalMessage.Emitted note) {
      marked |= note.kind() == MessageKind.APPLIED;
      if (note.kind() == MessageKind.VERSION) {
        // The trigger's message is the last before its change, so it replaces any from a client.
        version = VERSION.matcher(note.content()).matches() ? note.content() : "";
      }
    }
  }

  @Override
  public boolean skipsNextChange() {
    return marked && version == null;
  }

  @Override
  public String takeVersion() {
    String taken = requireNonNullElse(version, "");
    version = null;
    return taken;
  }

  @Override
  public void betweenUnits(Publisher publisher, long reached) throws SQLException {
    floors.watch(publisher, reached);
  }

  /** A row's version can change without the row. */
  @Override
  public boolean mayResumeLoad() {
    return false;
  }
}
