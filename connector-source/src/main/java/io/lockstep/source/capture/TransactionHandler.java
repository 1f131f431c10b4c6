package io.lockstep.source.capture;

import static java.util.Objects.requireNonNull;

import io.lockstep.protocol.RecordType;
import io.lockstep.source.format.ChangeEmitter;
import io.lockstep.source.format.RowEvents;
import io.lockstep.source.format.TableFormat;
import io.lockstep.source.load.ReloadRequests;
import io.lockstep.source.load.TableReloader;
import io.lockstep.source.metrics.SourceMetrics;
import io.lockstep.source.schema.ForeignTopics;
import io.lockstep.source.schema.TableFormats;
import io.lockstep.source.schema.TableNotes;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;

/** Turns the messages of ordinary transactions into events. The capture thread owns it. */
public final class TransactionHandler implements WalMessage.Handler {
  private final ChangeEmitter events;
  private final TableFormats formats;
  private final ReloadRequests requests;
  private final TableReloader reloader;
  private final TableNotes notes;
  private final JoinNotes joins;
  private final CaptureExtension extension;
  private final ForeignTopics foreign;
  private final SourceMetrics metrics;
  private final Map<Long, WalMessage.Relation> relations = new HashMap<>();

  /** Each relation's format, or none if its rows are left out. */
  private final Map<Long, Optional<TableFormat>> known = new HashMap<>();

  /** The open transaction, or 0. */
  private long xid;

  private long commitMicros;

  public TransactionHandler(
      ChangeEmitter events,
      TableFormats formats,
      ReloadRequests requests,
      TableReloader reloader,
      TableNotes notes,
      JoinNotes joins,
      CaptureExtension extension,
      ForeignTopics foreign,
      SourceMetrics metrics) {
    this.foreign = foreign;
    this.metrics = metrics;
    this.events = events;
    this.formats = formats;
    this.requests = requests;
    this.reloader = reloader;
    this.notes = notes;
    this.joins = joins;
    this.extension = extension;
  }

  boolean isInTransaction() {
    return xid != 0;
  }

  @Override
  public void accept(WalMessage message) throws SQLException, InterruptedException {
    if (message instanceof WalMessage.RowChange change) {
      change(change);
      return;
    }
    reloader.onMessage(message);
    foreign.onMessage(message);
    if (message instanceof WalMessage.Begin begin) {
      xid = begin.xid();
      commitMicros = begin.micros();
      extension.onMessage(begin);
      events.begin(begin);
    } else if (message instanceof WalMessage.Commit commit) {
      events.commit(commit);
      metrics.committed(commitMicros);
      xid = 0;
    } else if (message instanceof WalMessage.Relation relation) {
      relations.put(relation.oid(), relation);
      known.remove(relation.oid());
    } else if (message instanceof WalMessage.Truncate truncate && !extension.skipsNextChange()) {
      truncate(truncate);
    } else if (message instanceof WalMessage.ReplicatedFrom origin) {
      events.replicatedFrom(origin);
    } else if (message instanceof WalMessage.Emitted note) {
      switch (note.kind()) {
        case RELOAD -> requests.accept(note, xid);
        case TABLE -> notes.accept(note);
        case JOIN -> joins.accept(note);
        default -> extension.onMessage(note);
      }
    }
  }

  private void change(WalMessage.RowChange change) throws SQLException, InterruptedException {
    WalMessage.Relation relation = requireNonNull(relations.get(change.oid()));
    if (extension.takes(relation, change)) {
      forgetFormats();
      if (change.op() == RecordType.INSERT) {
        reloader.giveUpStaging("the schema has changed since its snapshot");
      }
      return;
    }
    TableFormat format = extension.skipsNextChange() ? null : format(change.oid());
    String version = extension.takeVersion();
    if (format != null && RowEvents.lacksValues(format, change)) {
      formats
          .captured()
          .suspend(
              change.oid(),
              "a row entered the publication's row filter without its TOASTed values");
      known.remove(change.oid());
    } else if (format != null) {
      events.change(format, change, version);
    }
    foreign.change(relation, change);
    metrics.changed(change.op());
    reloader.onChange(relation, change, format != null);
  }

  private void truncate(WalMessage.Truncate truncate) throws SQLException, InterruptedException {
    List<TableFormat> tables = new ArrayList<>();
    for (long oid : truncate.oids()) {
      Optional.ofNullable(format(oid)).ifPresent(tables::add);
      foreign.truncate(requireNonNull(relations.get(oid)), truncate.lsn());
    }
    events.truncate(tables, truncate.lsn());
  }

  private @Nullable TableFormat format(long oid) throws SQLException, InterruptedException {
    Optional<TableFormat> format = known.get(oid);
    if (format == null) {
      if (!formats.awaitVisible(xid)) {
        formats.captured().setStrict(true);
      }
      format = Optional.ofNullable(formats.of(requireNonNull(relations.get(oid))));
      known.put(oid, format);
      foreign.forget(oid);
    }
    return format.orElse(null);
  }

  /**
   * Applies the {@link TableNotes} that earlier epochs wrote to the WAL, and does the foreign
   * topics' periodic work.
   */
  void betweenUnits(long reached, boolean caughtUp) throws SQLException {
    if (caughtUp) {
      metrics.caughtUp();
    }
    foreign.betweenUnits();
    if (notes.follow(reached)) {
      forgetFormats();
    }
  }

  void forgetFormats() {
    known.clear();
  }

  void forgetSuspendedFormats() {
    known
        .entrySet()
        .removeIf(
            each -> each.getValue().isPresent() && formats.captured().isSuspended(each.getKey()));
  }
}
