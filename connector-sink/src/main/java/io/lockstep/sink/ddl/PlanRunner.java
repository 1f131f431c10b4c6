package io.lockstep.sink.ddl;

import static java.util.stream.Collectors.toSet;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.Difference;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.ObjectName;
import io.lockstep.postgres.definition.Plan;
import io.lockstep.postgres.definition.Planner;
import io.lockstep.postgres.definition.SchemaEvent;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.definition.SinkRole;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.postgres.state.ObjectStore;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.sink.config.SinkConfig;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;

/**
 * Plans an event by name against the live target and runs the plan, until nothing is left to do,
 * since one statement can change more than its own object.
 *
 * @param leftOut why objects are left out, by their names. What the sink's role may not set is
 *     added.
 */
record PlanRunner(
    SinkConfig config,
    DdlSession session,
    ObjectStore store,
    SchemaEvent event,
    Map<String, String> leftOut) {
  private static final int MOST_ROUNDS = 4;

  /** Returns the target as it was last read. */
  Definitions converge(
      LiveDefinitions reader, Definitions first, Ownership ownership, List<ObjectStore.Entry> ours)
      throws SQLException {
    Set<Long> printed = ours.stream().map(ObjectStore.Entry::digest).collect(toSet());
    boolean grantsByDefault = !store.around(List.of(SchemaEvent.DEFAULT_PRIVILEGES)).isEmpty();
    Definitions live = first;
    for (int round = 1; ; round++) {
      PlannerInput input =
          new PlannerInput(
              event,
              leftOut.keySet(),
              live,
              round == 1 ? object -> printed.contains(object.printedDigest()) : object -> true);
      Definitions wanted = input.wanted(session.connection());
      Definitions existing = input.existing(wanted);
      // Unless the source has default privileges, a grant on a new object is from the operator's.
      Set<String> kept =
          Set.copyOf(
              existing.names(
                  object ->
                      !wanted.has(object.name())
                          && (isLeftAlone(object.name())
                              || ownership.keeps(object, existing, wanted)
                              || (object.kind() == ObjectKind.PRIVILEGE
                                  && !grantsByDefault
                                  && ownership.isNew(object, existing)))));
      Plan plan = Planner.plan(wanted, existing, kept);
      Optional<Difference> stuck =
          plan.differences().stream().filter(Difference::manual).findFirst();
      if (stuck.isPresent()) {
        throw session.stop(
            "%s cannot be made as on the source, since the target has objects or values of its own that would be lost. Drop what only the target has built on it"
                .formatted(stuck.get().object()),
            stuck.get().object());
      } else if (plan.steps().isEmpty()) {
        return live;
      } else if (round == MOST_ROUNDS) {
        String object = plan.steps().get(plan.steps().size() - 1).object().name();
        throw session.stop(
            "the target keeps %s different from the source's. Make it as on the source"
                .formatted(object),
            object);
      }
      Definitions before = live;
      run(plan, live);
      if (event.kind().precedesRows() && event.kind().isOfInitialLoad()) {
        return live; // The event after the load finishes the work.
      } else if (event.kind().isWhole()
          && plan.steps().stream()
              .allMatch(
                  step ->
                      BulkDdl.isBuild(step, event.definitions())
                          && !before.has(step.object().name()))) {
        return live; // A new index changes nothing else.
      }
      live = reader.read();
    }
  }

  private boolean isLeftAlone(String name) {
    SchemaObject object = event.definitions().find(name);
    return object != null && leftOut.containsKey(name) && !object.has("invalid");
  }

  private void run(Plan plan, Definitions live) throws SQLException {
    boolean superuser = SinkRole.read(session.connection(), null).superuser();
    List<Plan.Step> together = new ArrayList<>();
    for (Plan.Step step : plan.steps()) {
      SchemaObject object = step.object();
      boolean optional =
          !superuser
              && ("schema public".equals(object.parent()) || object.kind() == ObjectKind.OWNER);
      if (event.kind().isOfInitialLoad() && !optional && BulkDdl.suits(step)) {
        together.add(step);
        continue;
      }
      session.runTogether(together, event.definitions(), config.workers());
      together.clear();
      if (object.kind() == ObjectKind.TABLE
          && object.has("expression")
          && step.statement().startsWith("DROP ")) {
        // The source's partitions have been detached by now. Any other would be dropped with it.
        for (String detach :
            Sql.texts(
                session.connection(),
                "SELECT format('ALTER TABLE %s DETACH PARTITION %s', inhparent::regclass, inhrelid::regclass) FROM pg_inherits WHERE inhparent = ?::regclass",
                object.get("table"))) {
          session.run(detach);
        }
      }
      if (!optional) {
        session.run(step, live.find(object.name()));
      } else if (!session.runIfPermitted(withRightToOwn(step))) {
        if (event.definitions().top(object).has("definer")) {
          session.run(step, null); // It stops: the function must not run as the sink's role.
        }
        leftOut.put(object.name(), "the sink's role may not set it");
      }
    }
    session.runTogether(together, event.definitions(), config.workers());
  }

  /**
   * A new owner needs CREATE on the schema, unless a superuser gives it the object. It gets that
   * for the moment.
   */
  private String withRightToOwn(Plan.Step step) throws SQLException {
    SchemaObject owner = step.object();
    ObjectName name =
        ObjectName.in(owner.name()).filter(each -> each.identifiers().size() == 2).orElse(null);
    if (name == null
        || owner.kind() != ObjectKind.OWNER
        || Sql.anyTrue(
            session.connection(),
            "SELECT has_schema_privilege(?::name, ?::text, 'CREATE')",
            owner.get("role"),
            name.unquoted().schema())) {
      return step.statement();
    }
    return "GRANT CREATE ON SCHEMA %1$s TO %2$s; %3$s; REVOKE CREATE ON SCHEMA %1$s FROM %2$s"
        .formatted(name.first(), QualifiedName.quote(owner.get("role")), step.statement());
  }
}
