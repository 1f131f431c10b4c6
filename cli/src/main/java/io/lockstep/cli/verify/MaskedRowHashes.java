package io.lockstep.cli.verify;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.jdbc.CopyText;
import io.lockstep.protocol.QualifiedName;
import io.lockstep.protocol.Row;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.UUID;
import java.util.function.UnaryOperator;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;

/**
 * Hashes the rows of a table with masks here, since only Java can compute some of those. Trailing
 * spaces of a masked value do not count, as a column of type {@code char(n)} adds them.
 *
 * @param masks whether these are the source's rows, which have yet to be masked
 */
record MaskedRowHashes(TablePair pair, int buckets, boolean masks) implements RowHashes {
  /** Takes one row. */
  private interface Handler {
    void accept(int bucket, UUID keyHash, String key, UUID hash);
  }

  @Override
  public void sum(Connection connection, String range, Sums sums) throws SQLException {
    read(
        connection,
        range,
        (bucket, keyHash, key, hash) ->
            sums.add(bucket, 1, hash.getMostSignificantBits(), hash.getLeastSignificantBits()));
  }

  @Override
  public void list(Connection connection, String range, int[] chosen, Rows rows)
      throws SQLException {
    read(
        connection,
        range,
        (bucket, keyHash, key, hash) -> {
          if (Arrays.binarySearch(chosen, bucket) >= 0) {
            rows.add(
                keyHash.toString(),
                key.substring(0, Math.min(200, key.length())),
                hash.toString(),
                1);
          }
        });
  }

  private void read(Connection connection, String range, Handler handler) throws SQLException {
    List<String> columns = pair.columns();
    CopyOut copy =
        connection
            .unwrap(PGConnection.class)
            .getCopyAPI()
            .copyOut(
                "COPY (SELECT %s FROM %s) TO STDOUT"
                    .formatted(
                        columns.stream().map(QualifiedName::quote).collect(joining(", ")), range));
    for (byte[] line = copy.readFromCopy(); line != null; line = copy.readFromCopy()) {
      Row row = CopyText.parse(line, columns.size());
      List<String> values =
          IntStream.range(0, columns.size())
              .mapToObj(i -> literal(columns.get(i), row.get(i)))
              .toList();
      String key =
          pair.key().stream()
              .map(column -> values.get(columns.indexOf(column)))
              .collect(joining(",", "(", ")"));
      UUID keyHash = UUID.nameUUIDFromBytes(key.getBytes(UTF_8));
      handler.accept(
          Math.floorMod(keyHash.hashCode(), buckets),
          keyHash,
          key,
          UUID.nameUUIDFromBytes(String.join(",", values).getBytes(UTF_8)));
    }
  }

  private String literal(String column, @Nullable String stored) {
    UnaryOperator<@Nullable String> mask = pair.masks().get(column);
    String value = masks && mask != null ? mask.apply(stored) : stored;
    return value == null ? "" : quoted(mask == null ? value : value.stripTrailing());
  }

  private static String quoted(String value) {
    return value.matches("\\w+") ? value : QualifiedName.quote(value);
  }
}
