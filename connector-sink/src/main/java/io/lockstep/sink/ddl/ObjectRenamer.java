package io.lockstep.sink.ddl;

import io.lockstep.postgres.catalog.CatalogReader;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.ObjectName;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.protocol.JsonValue;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Gives the target's objects the names that the same objects now have on the source, after which
 * the planner can match them by name. Indexes, constraints and the like are left to it.
 */
final class ObjectRenamer {
  /** An object of the target, and its new name; or null if it is about to be dropped. */
  private record Move(SchemaObject live, @Nullable ObjectName wanted) {}

  private final DdlSession session;
  private final List<Move> schemas = new ArrayList<>();
  private final List<Move> members = new ArrayList<>();
  private final List<Move> columns = new ArrayList<>();
  private final List<String> labels = new ArrayList<>();
  private int temporaries;

  ObjectRenamer(DdlSession session) {
    this.session = session;
  }

  static boolean renames(SchemaObject object) {
    return switch (object.kind()) {
      case SCHEMA, COLLATION, ENUM, TYPE, ATTRIBUTE, ROUTINE, SEQUENCE, TABLE, COLUMN, VIEW -> true;
      case OPERATOR -> object.name().startsWith("aggregate ");
      default -> false;
    };
  }

  /** Notes that an object of the target is this one of the source. */
  void follow(SchemaObject live, SchemaObject wanted, @Nullable String detail) {
    if (renames(live) && !live.name().equals(wanted.name())) {
      add(new Move(live, ObjectName.in(wanted.name()).orElseThrow()));
    }
    if (detail != null && live.has("label_oids") && wanted.has("label_oids")) {
      followLabels(live, wanted, JsonValue.parse(detail).texts());
    }
  }

  /** Notes that an object is about to be dropped, and that another needs its name first. */
  void setAside(SchemaObject live) {
    add(new Move(live, null));
  }

  private void add(Move move) {
    ObjectKind kind = move.live().kind();
    // An inherited column takes its parent's name.
    if (!move.live().has("inherited")) {
      (kind == ObjectKind.SCHEMA
              ? schemas
              : kind == ObjectKind.COLUMN || kind == ObjectKind.ATTRIBUTE ? columns : members)
          .add(move);
    }
  }

  private void followLabels(SchemaObject live, SchemaObject wanted, Map<String, String> before) {
    Set<String> present = Set.copyOf(JsonValue.parse(live.get("label_oids")).texts().values());
    String rename = "ALTER TYPE " + wanted.get("type") + " RENAME VALUE ";
    JsonValue.parse(wanted.get("label_oids"))
        .texts()
        .forEach(
            (oid, label) -> {
              String old =
                  present.contains(EarlyEnums.placeholder(oid))
                      ? EarlyEnums.placeholder(oid)
                      : before.get(oid);
              if (old != null && !old.equals(label) && present.contains(old)) {
                String temporary = Sql.literal(ObjectName.temporary(temporaries++));
                labels.add(0, rename + Sql.literal(old) + " TO " + temporary);
                labels.add(rename + temporary + " TO " + Sql.literal(label));
              }
            });
  }

  /** Runs the renames, and says whether there were any. */
  boolean run() throws SQLException {
    // A table takes its sequences into another schema.
    members.sort(Comparator.comparing(move -> move.live().kind() == ObjectKind.SEQUENCE));
    run(schemas);
    run(members);
    run(columns);
    for (String statement : labels) {
      session.run(statement);
    }
    return !Stream.of(schemas, members, columns, labels).allMatch(List::isEmpty);
  }

  /** Each object steps aside first, as two may swap their names. */
  private void run(List<Move> moves) throws SQLException {
    List<Move> due = new ArrayList<>();
    for (Move move : moves) {
      ObjectName now = ObjectName.of(identity(move));
      if (move.wanted() == null || !now.equals(move.wanted())) {
        due.add(move);
      }
    }
    for (Move move : due) {
      if (due.size() > 1 || move.wanted() == null || changesSchema(move)) {
        rename(move, ObjectName.temporary(temporaries++));
      }
    }
    for (Move move : due) {
      ObjectName wanted = move.wanted();
      if (wanted != null) {
        if (changesSchema(move)) {
          createSchema(wanted);
          session.run(alter(move) + " SET SCHEMA " + wanted.first());
        }
        rename(move, wanted.last());
      }
    }
  }

  private boolean changesSchema(Move move) throws SQLException {
    ObjectName wanted = move.wanted();
    return wanted != null
        && wanted.identifiers().size() == 2
        && !ObjectName.of(identity(move)).first().equals(wanted.first());
  }

  private void createSchema(ObjectName member) throws SQLException {
    if (!CatalogReader.hasSchema(session.connection(), member.unquoted().schema())) {
      session.run("CREATE SCHEMA " + member.first());
    }
  }

  private void rename(Move move, String identifier) throws SQLException {
    ObjectName now = ObjectName.of(identity(move));
    if (!now.last().equals(identifier)) {
      session.run(
          switch (move.live().kind()) {
                case COLUMN ->
                    "ALTER TABLE %s RENAME COLUMN %s".formatted(now.qualifier(), now.last());
                case ATTRIBUTE ->
                    "ALTER TYPE %s RENAME ATTRIBUTE %s".formatted(now.qualifier(), now.last());
                default -> alter(move) + " RENAME";
              }
              + " TO "
              + identifier);
    }
  }

  private String alter(Move move) throws SQLException {
    String keyword =
        switch (move.live().kind()) {
          case ENUM -> "TYPE";
          case TYPE ->
              move.live().name().startsWith("text search")
                  ? "TEXT SEARCH " + move.live().name().split(" ", 4)[2]
                  : "TYPE";
          case OPERATOR -> "ROUTINE";
          case VIEW -> "TABLE";
          default -> move.live().kind().name();
        };
    return "ALTER " + keyword + " " + identity(move);
  }

  /** The object's SQL name as it is now, with a routine's arguments. */
  private String identity(Move move) throws SQLException {
    String[] address = (move.live().address() + "/0").split("/", -1);
    return Sql.text(
        session.connection(),
        "SELECT identity FROM pg_identify_object(?::regclass, ?::oid, ?::int)",
        address[0],
        address[1],
        address[2]);
  }
}
