package io.lockstep.cli.deploy;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.embedded.ConnectorSpec;
import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.definition.SinkRole;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.postgres.state.Progress;
import io.lockstep.postgres.trigger.SchemaTriggers;
import io.lockstep.protocol.ApplyProgress;
import io.lockstep.sink.config.SinkConfigDef;
import io.lockstep.source.config.SourceConfig;
import java.security.SecureRandom;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.HexFormat;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * A stream's two connectors, with the way in which its schema follows.
 *
 * @param notes what the operator is told about that choice
 */
public record SchemaChoice(ConnectorSpec source, ConnectorSpec sink, List<String> notes) {
  /** A new value for {@code schema.signing.key}. */
  public static String newKey() {
    byte[] bytes = new byte[32];
    new SecureRandom().nextBytes(bytes);
    return HexFormat.of().formatHex(bytes);
  }

  private static boolean is(ConnectorSpec connector, String key, String value) {
    return connector.config().getOrDefault(key, "").strip().equalsIgnoreCase(value);
  }

  public static boolean captures(ConnectorSpec source) {
    return is(source, SourceConfig.CAPTURE, "true");
  }

  /**
   * Completes the settings that the operator gave for {@code full}, without asking a server. {@code
   * key} is used if there is none.
   */
  public static SchemaChoice asGiven(ConnectorSpec source, ConnectorSpec sink, String key) {
    boolean full = is(sink, SinkConfigDef.EVOLUTION, "full");
    String chosen =
        source
            .config()
            .getOrDefault(
                SourceConfig.SIGNING_KEY,
                sink.config().getOrDefault(SinkConfigDef.SIGNING_KEY, key));
    if (full && is(source, SourceConfig.CAPTURE, "false")) {
      throw new CommandException(
          "schema.evolution=full needs schema.capture=true on the source. Remove one of the two settings.");
    }
    return new SchemaChoice(
        full || captures(source)
            ? source.with(SourceConfig.CAPTURE, "true").with(SourceConfig.SIGNING_KEY, chosen)
            : source,
        full
            ? sink.with(
                SinkConfigDef.SIGNING_KEY,
                sink.config().getOrDefault(SinkConfigDef.SIGNING_KEY, chosen))
            : sink,
        List.of());
  }

  /**
   * Chooses {@code full} for a target that is empty or adopted, unless a setting says otherwise or
   * something forbids it. A stream that has begun keeps its way.
   *
   * @param sourceStays whether the source connector is deployed, and must keep its settings
   */
  public static SchemaChoice of(
      String stream,
      ConnectorSpec source,
      ConnectorSpec sink,
      ConnectionInfo from,
      ConnectionInfo to,
      String key,
      boolean sourceStays)
      throws SQLException {
    boolean explicit = is(sink, SinkConfigDef.EVOLUTION, "full");
    if (!explicit
        && (sink.config().containsKey(SinkConfigDef.EVOLUTION)
            || is(source, SourceConfig.CAPTURE, "false"))) {
      return asGiven(source, sink, key);
    }
    try (Connection origin = from.open();
        Connection target = to.open()) {
      boolean readable =
          Sql.anyTrue(
              target,
              "SELECT true FROM pg_namespace WHERE nspname = 'lockstep' AND has_schema_privilege(oid, 'USAGE')");
      if (!readable && CatalogReader.hasSchema(target, "lockstep")) {
        return asGiven(source, sink, key); // The sink's validation says what to grant.
      }
      ObjectStore objects = new ObjectStore(target, stream);
      boolean begun =
          Progress.read(target, stream)
              .filter(progress -> !progress.applied().equals(ApplyProgress.NONE))
              .isPresent();
      if (!explicit && begun && !objects.isInUse()) {
        return asGiven(source, sink, key);
      }
      SchemaChoice full = asGiven(source, sink.with(SinkConfigDef.EVOLUTION, "full"), key);
      Optional<String> obstacle =
          sourceStays && !captures(source)
              ? Optional.of("the deployed source does not have schema.capture=true")
              : full.obstacle(origin, target, objects);
      if (obstacle.isEmpty()) {
        return new SchemaChoice(
            full.source,
            full.sink,
            full.isInstalled(origin)
                ? List.of()
                : List.of(
                    "The whole schema will follow (schema.evolution=full). For that, Lockstep installs on the source "
                        + SchemaTriggers.SUMMARY
                        + "."));
      } else if (explicit || (begun && objects.isInUse())) {
        throw new CommandException(
            "Cannot use schema.evolution=full: "
                + obstacle.get()
                + ". Mend that, or pass --sink-set schema.evolution=basic.");
      }
      SchemaChoice basic = asGiven(source, sink, key);
      return new SchemaChoice(
          basic.source,
          basic.sink,
          List.of(
              "Only tables and columns will follow (schema.evolution=basic), because "
                  + obstacle.get()
                  + "."));
    }
  }

  private SourceConfig sourceConfig() {
    return new SourceConfig(source.with("database.port", "1").config());
  }

  private boolean isInstalled(Connection origin) throws SQLException {
    return new SchemaTriggers(origin, sourceConfig().slot()).isInstalled();
  }

  private Optional<String> obstacle(Connection origin, Connection target, ObjectStore objects)
      throws SQLException {
    if (!source.config().getOrDefault("connector.class", "").contains("Lockstep")) {
      return Optional.of("stock Debezium sends no schema changes");
    }
    Optional<String> conflicting =
        Stream.concat(
                Stream.of("node.name", "publish.via.partition.root")
                    .filter(key -> !is(source, key, "") && !is(source, key, "false")),
                Stream.of(SinkConfigDef.SCHEMA_MAP, SinkConfigDef.TABLE_MAP)
                    .filter(key -> !is(sink, key, "")))
            .findFirst();
    if (conflicting.isPresent()
        || sink.config()
            .getOrDefault(SinkConfigDef.CONFLICT_POLICY, "")
            .matches("(?i)\\s*latest.*")) {
      return Optional.of(conflicting.orElse("conflict.policy=latest-wins") + " is set");
    } else if (Sql.majorVersion(target) < Sql.majorVersion(origin)) {
      return Optional.of("the target's major version is older than the source's");
    }
    Optional<String> occupied = objects.obstacle();
    if (occupied.isPresent()) {
      return occupied;
    } else if (!SinkRole.read(target, null).silencesTriggers()
        && !Sql.anyTrue(target, "SELECT current_setting('session_replication_role') = 'replica'")) {
      return Optional.of("the target's role may not set session_replication_role");
    } else if (!Sql.anyTrue(
        target, "SELECT has_database_privilege(current_database(), 'CREATE')")) {
      return Optional.of("the target's role may not create schemas");
    }
    return sourceConfig().captureObstacle(origin);
  }
}
