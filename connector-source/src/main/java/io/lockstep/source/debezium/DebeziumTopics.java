package io.lockstep.source.debezium;

import static java.util.Objects.requireNonNull;

import io.debezium.config.CommonConnectorConfig;
import io.debezium.connector.SnapshotRecord;
import io.debezium.connector.common.CdcSourceTaskContext;
import io.debezium.connector.postgresql.PostgresConnectorConfig;
import io.debezium.data.Envelope.Operation;
import io.debezium.relational.TableId;
import io.debezium.spi.topic.TopicNamingStrategy;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.RecordType;
import io.lockstep.protocol.Row;
import io.lockstep.source.catalog.PublishedTable;
import io.lockstep.source.catalog.PublishedTableReader;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.format.StagedEvents;
import io.lockstep.source.format.TopicNames;
import io.lockstep.source.publish.OffsetTracker;
import io.lockstep.source.publish.Publisher;
import io.lockstep.source.schema.CapturedTables;
import io.lockstep.source.schema.ForeignTopics;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.MessageKind;
import io.lockstep.source.wal.WalMessage;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Writes to the table, transaction, message and heartbeat topics what stock Debezium would. The
 * capture thread owns it.
 */
public final class DebeziumTopics implements ForeignTopics {
  private static final Logger LOG = LoggerFactory.getLogger(DebeziumTopics.class);

  private final SourceConfig config;
  private final CapturedTables captured;
  private final TopicNames topics;
  private final DebeziumCatalog catalog;
  private final EventWriter events;
  private final SnapshotEvents snapshots;
  private final Heartbeats heartbeats;
  private final Signals signals;
  private final DebeziumOffset offset;

  /** How each relation's changes are sent, or nothing if they are left out. */
  private final Map<Long, Optional<EventTable>> tables = new HashMap<>();

  /**
   * The relations whose rows may show a hidden column, so that only the keys which they lose are
   * sent.
   */
  private final Set<Long> withheld = new HashSet<>();

  @SuppressWarnings("unchecked") // Debezium returns the raw type.
  public DebeziumTopics(
      SourceConfig config,
      Publisher publisher,
      CapturedTables captured,
      PublishedTableReader published,
      OffsetTracker offsets,
      long startLsn,
      Clock clock) {
    PostgresConnectorConfig settings = config.debezium();
    CdcSourceTaskContext<PostgresConnectorConfig> task =
        new CdcSourceTaskContext<>(config.settings(), settings, settings.getCustomMetricTags());
    TopicNamingStrategy<TableId> names =
        settings.getTopicNamingStrategy(CommonConnectorConfig.TOPIC_NAMING_STRATEGY);
    ForeignRecords out = new ForeignRecords(config, publisher);
    this.config = config;
    this.captured = captured;
    this.topics = new TopicNames(config);
    this.catalog = new DebeziumCatalog(task, names);
    this.events = new EventWriter(task, names.transactionTopic(), out, startLsn);
    this.snapshots = new SnapshotEvents(config, catalog, captured, events, out);
    this.heartbeats = new Heartbeats(settings, names.heartbeatTopic(), catalog, out, clock);
    this.signals = new Signals(settings, captured, published, clock);
    this.offset = new DebeziumOffset(config, publisher, offsets, clock);
  }

  @Override
  public void onMessage(WalMessage message) {
    if (message instanceof WalMessage.Begin begin) {
      events.begin(begin);
    } else if (message instanceof WalMessage.Commit commit) {
      events.attempt("a transaction", () -> events.commit(commit));
    } else if (message instanceof WalMessage.ReplicatedFrom origin) {
      events.origin(origin);
    } else if (message instanceof WalMessage.Emitted emitted
        && emitted.kind() == MessageKind.FOREIGN) {
      events.attempt("a logical message", () -> events.message(emitted));
    }
  }

  @Override
  public void change(WalMessage.Relation relation, WalMessage.RowChange change)
      throws SQLException {
    Operation op =
        change.op() == RecordType.INSERT
            ? Operation.CREATE
            : change.op() == RecordType.UPDATE ? Operation.UPDATE : Operation.DELETE;
    if (!tables.containsKey(relation.oid())) {
      events.attempt(relation.name(), () -> table(relation));
    }
    if (withheld.contains(relation.oid())) {
      sendRemovedKey(relation, change);
    } else {
      send(relation, change.lsn(), op, change.before(), change.after());
    }
    if (op == Operation.CREATE) {
      signals.onInsert(relation.name(), requireNonNull(change.after()));
    }
  }

  @Override
  public void truncate(WalMessage.Relation relation, long lsn) {
    send(relation, lsn, Operation.TRUNCATE, null, null);
  }

  private void sendRemovedKey(WalMessage.Relation relation, WalMessage.RowChange change) {
    events.attempt(
        relation.name(),
        () -> {
          EventTable table = table(relation);
          if (table != null && table.removesKey(change.before(), change.after())) {
            events.moveTo(change.lsn(), table.schema.id());
            events.change(
                table, Operation.DELETE, table.keyOf(requireNonNull(change.before())), null);
          }
        });
  }

  private void send(
      WalMessage.Relation relation,
      long lsn,
      Operation op,
      @Nullable Row before,
      @Nullable Row after) {
    events.attempt(
        relation.name(),
        () -> {
          EventTable table = table(relation);
          if (table != null && table.refreshesLabels(after)) {
            forget(relation.oid());
            table = table(relation);
          }
          events.moveTo(lsn, table == null ? null : table.schema.id());
          if (table != null) {
            events.change(table, op, before, after);
          }
        });
  }

  private @Nullable EventTable table(WalMessage.Relation relation) throws SQLException {
    Optional<EventTable> table = tables.get(relation.oid());
    if (table == null) {
      tables.put(relation.oid(), Optional.empty()); // If it fails, that is dealt with once.
      table = Optional.ofNullable(describe(relation));
      tables.put(relation.oid(), table);
    }
    return table.orElse(null);
  }

  /**
   * The catalog may be ahead of the relation, or have lost its table. The relation's own name then
   * decides.
   */
  private @Nullable EventTable describe(WalMessage.Relation relation) throws SQLException {
    QualifiedName name = relation.name();
    PublishedTable seen = captured.seen(relation.oid()).orElse(null);
    if (!config.tables().captures(name, seen == null ? List.of() : seen.ancestors())
        || (seen == null
            && name.name().equals("spatial_ref_sys")
            && config.tables().leavesOutSpatialRefSys())) {
      return null;
    } else if (captured.mayExpose(relation)) {
      LOG.warn(
          "The topic of {} gets only its deletes until a reload, since DDL may have moved a column out of its filter or mask",
          name);
      captured.resent().add(relation.oid());
      withheld.add(relation.oid());
    }
    return new EventTable(
        config,
        catalog,
        catalog.streamed(seen == null ? relation : seen.carried(relation)),
        relation.fieldNames(),
        Stream.concat(Stream.of(name), seen == null ? Stream.empty() : seen.names().stream())
            .toList(),
        seen != null && seen.name().equals(name)
            ? captured.topic(seen)
            : topics.topic(name, false));
  }

  @Override
  public void forget(long oid) {
    tables.remove(oid);
    withheld.remove(oid);
  }

  @Override
  public void betweenUnits() throws SQLException {
    heartbeats.sendIfDue();
    signals.pollIfDue();
    offset.storeIfDue(captured);
  }

  @Override
  public List<String> moreColumns(PublishedTable table) {
    return snapshots.generatedColumns(table);
  }

  @Override
  public void beginLoad(List<PublishedTable> loaded) {
    snapshots.begin(loaded);
  }

  @Override
  public void load(PublishedTable table, long lsn, List<Row> rows) {
    rows.forEach(row -> events.attempt(table.name(), () -> snapshots.load(table, lsn, row)));
  }

  @Override
  public void deleteLoaded(PublishedTable table, WalMessage.RowChange change) {
    snapshots.release(null);
    sendRemovedKey(table.relation(), change);
  }

  @Override
  public void endLoad() {
    snapshots.release(SnapshotRecord.LAST);
  }

  @Override
  public StagedEvents beginReload(List<PublishedTable> resent) {
    return snapshots.reload(resent);
  }

  @Override
  public void close() {
    signals.close();
    catalog.close();
  }
}
