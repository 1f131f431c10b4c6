package io.lockstep.sink.ddl;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.definition.SinkRole;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.config.SinkConfig;
import java.sql.SQLException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Stream;

/** Chooses which of an event's objects the target does not get, each with the reason. */
final class Omissions {
  private final SinkConfig config;
  private final DdlSession session;
  private final Definitions wanted;
  private final Definitions live;
  private final Map<String, String> reasons = new HashMap<>();

  private Omissions(SinkConfig config, DdlSession session, Definitions wanted, Definitions live) {
    this.config = config;
    this.session = session;
    this.wanted = wanted;
    this.live = live;
  }

  /**
   * The reasons by the objects' names. It first creates the missing roles, if the sink may.
   *
   * @param lackingRows the tables and columns that cannot come back before a reload
   * @param earlier what is left out already, outside the event
   */
  static Map<String, String> of(
      SinkConfig config,
      DdlSession session,
      Definitions wanted,
      Definitions live,
      Set<String> lackingRows,
      List<ObjectStore.Entry> earlier)
      throws SQLException {
    Omissions omissions = new Omissions(config, session, wanted, live);
    omissions.createRoles();
    SinkRole sink = SinkRole.read(session.connection(), null);
    Map<String, String> byAddress = new HashMap<>();
    earlier.stream()
        .filter(entry -> entry.address() != null && !entry.object().startsWith("role "))
        .forEach(entry -> byAddress.put(entry.address(), entry.object()));
    for (SchemaObject object : wanted.all()) {
      Optional.ofNullable(object.find("left_out"))
          .or(() -> omissions.byOperator(object))
          .or(() -> omissions.byKind(object, sink))
          .or(
              () ->
                  (byAddress.isEmpty() ? List.<String>of() : object.uses())
                      .stream()
                          .flatMap(
                              used -> Stream.of(used, used.replaceFirst("(/\\d+)/\\d+$", "$1")))
                          .flatMap(used -> Stream.ofNullable(byAddress.get(used)))
                          .findFirst()
                          .map(name -> Definitions.NEEDS + name))
          .ifPresent(reason -> omissions.reasons.put(object.name(), reason));
    }
    Set<String> explained = wanted.withDependents(omissions.reasons.keySet());
    lackingRows.stream()
        .filter(name -> !explained.contains(name))
        .forEach(
            name ->
                omissions.reasons.put(
                    name, "the target lacks its rows. Reload the table with lockstep reload"));
    Map<String, String> all = wanted.withDependents(omissions.reasons);
    // A function that would run as the sink's role, and not as its owner, is granted to nobody.
    for (SchemaObject routine : unownedDefiners(wanted, all.keySet())) {
      wanted.parts(routine.name()).stream()
          .filter(part -> part.kind() == ObjectKind.PRIVILEGE && !part.has("revoked"))
          .forEach(
              part ->
                  all.putIfAbsent(part.name(), "the SECURITY DEFINER function lacks its owner"));
    }
    return all;
  }

  /** The SECURITY DEFINER functions whose owner is left out. */
  static List<SchemaObject> unownedDefiners(Definitions wanted, Set<String> leftOut) {
    return wanted.all().stream()
        .filter(
            routine ->
                routine.has("definer")
                    && !leftOut.contains(routine.name())
                    && wanted
                        .part(routine.name(), ObjectKind.OWNER)
                        .filter(owner -> leftOut.contains(owner.name()))
                        .isPresent())
        .toList();
  }

  /** The sink joins a role that it creates, or it could not write to that role's tables. */
  private void createRoles() throws SQLException {
    for (String name :
        wanted.names(
            object ->
                object.kind() == ObjectKind.ROLE
                    && !live.has(object.name())
                    && !config.skippedObjects().contains(object.name()))) {
      String role = name.substring("role ".length());
      String join =
          SinkRole.read(session.connection(), null).superuser()
              ? ""
              : "; GRANT " + role + " TO CURRENT_USER";
      if (role.startsWith("pg_")
          || !session.runIfPermitted("CREATE ROLE " + role + " NOLOGIN" + join)) {
        reasons.put(name, "the target lacks it, and the sink may not create it");
      }
    }
  }

  private Optional<String> byOperator(SchemaObject object) {
    if (config.skippedObjects().contains(object.name())) {
      return Optional.of("skip.objects names it");
    }
    SchemaObject table = wanted.top(object);
    boolean excluded =
        table.kind() == ObjectKind.TABLE
            && !table.has("left_out")
            && (object.kind() == ObjectKind.TABLE
                ? !config.router().applies(line(table))
                : object.kind() == ObjectKind.COLUMN
                    && !config.router().applies(line(table), object.get("attname")));
    return excluded ? Optional.of("the sink's filters exclude it") : Optional.empty();
  }

  private static List<QualifiedName> line(SchemaObject table) {
    return table.has("partition")
        ? table.nameAndAncestors()
        : table.nameAndAncestors().subList(0, 1);
  }

  private Optional<String> byKind(SchemaObject object, SinkRole sink) {
    if (object.kind() == ObjectKind.OTHER && !live.has(object.name())) {
      return Optional.of(
          "the sink cannot create objects of its kind. Create it on the target under the same name");
    } else if (object.has("invalid")) {
      return Optional.of("it is invalid on the source");
    } else if (object.has("fires_on_replica")) {
      return Optional.of(
          "it would act a second time on the rows that the sink writes. Set it at cutover");
    } else if (object.has("for_role")
        && !sink.superuser()
        && !sink.actsAs().contains(object.get("for_role"))) {
      return Optional.of("the sink's role is no member of " + object.get("for_role"));
    }
    boolean harms =
        switch (object.kind()) {
          case OWNER -> !sink.superuser() && !sink.actsAs().contains(object.get("role"));
          case PRIVILEGE ->
              !sink.superuser()
                  && object.has("revoked")
                  && object.has("role")
                  && wanted.top(object).kind() != ObjectKind.ROUTINE;
          case SETTING ->
              object.name().startsWith("forced row security") && !sink.bypassesRowSecurity();
          default -> false;
        };
    return harms
        ? Optional.of("the sink's role would lose rights that it needs")
        : Optional.empty();
  }
}
