package io.lockstep.sink.apply;

import io.lockstep.postgres.jdbc.SqlErrors;
import io.lockstep.scheduler.batch.RowChange;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** The conflicts that a policy can settle, under PostgreSQL 18's names where it has them. */
public enum ConflictKind {
  INSERT_EXISTS("the target already has a row with the new row's key or unique value"),
  UPDATE_EXISTS("another row of the target has the updated row's key or unique value"),
  UPDATE_MISSING("the target lacks the row to update"),
  DELETE_MISSING("the target lacks the row to delete"),
  UPDATE_ORIGIN_DIFFERS("another node has changed the row to update"),
  DELETE_ORIGIN_DIFFERS("another node has changed the row to delete"),
  INSERT_DELETED("another node has since deleted the row with the new row's key");

  final String meaning;

  ConflictKind(String meaning) {
    this.meaning = meaning;
  }

  /** The conflict that an error means, or null if it is some other failure. */
  static @Nullable ConflictKind of(RowChange.Kind change, SQLException error) {
    return switch (SqlErrors.state(error)) {
      case SqlErrors.UNIQUE_VIOLATION ->
          change == RowChange.Kind.INSERT
              ? INSERT_EXISTS
              : change == RowChange.Kind.UPDATE ? UPDATE_EXISTS : null;
      case SqlErrors.TOO_FEW_ROWS ->
          change == RowChange.Kind.UPDATE ? UPDATE_MISSING : DELETE_MISSING;
      default -> null;
    };
  }

  /** Every kind in {@code lockstep.conflicts}. */
  public static List<String> labels() {
    return Stream.concat(Arrays.stream(values()).map(ConflictKind::label), Stream.of("skipped"))
        .toList();
  }

  String label() {
    return name().toLowerCase(Locale.ROOT);
  }
}
