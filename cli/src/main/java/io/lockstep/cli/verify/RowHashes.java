package io.lockstep.cli.verify;

import java.sql.Connection;
import java.sql.SQLException;

/** Reads the hashes of one side's rows, each in the bucket of its key. Any thread may call it. */
interface RowHashes {
  /** Takes a count of rows in a bucket, and the sums of the two halves of their hashes. */
  interface Sums {
    void add(int bucket, long rows, long high, long low);
  }

  /** Takes a count of rows that have one key and one hash. */
  interface Rows {
    void add(String keyHash, String key, String hash, long rows);
  }

  void sum(Connection connection, String range, Sums sums) throws SQLException;

  /** Reads the rows of some buckets, which are in ascending order. */
  void list(Connection connection, String range, int[] buckets, Rows rows) throws SQLException;
}
