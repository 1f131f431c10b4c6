package io.lockstep.bench;

import static java.util.stream.Collectors.joining;

import java.util.List;
import java.util.stream.IntStream;

/**
 * A backlog of changes.
 *
 * @param seed the rows that both sides have before it
 * @param backlog the body of a PL/pgSQL block that writes it
 * @param probe a cheap query that answers as on the source only when a target has all but a few of
 *     the changes
 * @param onTarget what only the target has
 */
record Workload(
    String name,
    String table,
    String schema,
    String seed,
    String backlog,
    long changes,
    boolean keyed,
    String probe,
    String onTarget) {
  static final List<String> HEADLINE =
      List.of("insert", "update", "single-row", "transfer", "transfer-hot", "shop");

  static final String FOO = "CREATE TABLE foo (id int PRIMARY KEY, value float8)";
  private static final String FILL_FOO =
      "INSERT INTO foo SELECT id, sqrt(id) FROM generate_series(1, %d) id";
  private static final String INSERTS =
      "FOR t IN 0..%1$d - 1 LOOP INSERT INTO foo SELECT id, random() FROM generate_series(t * %2$d + 1, (t + 1) * %2$d) id; COMMIT; END LOOP";
  private static final String UPDATES =
      "FOR t IN 0..%d - 1 LOOP UPDATE %s SET %s WHERE id > t * 1000 AND id <= (t + 1) * 1000; COMMIT; END LOOP";

  /** The workload of that name, with its size multiplied by {@code scale}. */
  static Workload named(String name, double scale) {
    return switch (name) {
      case "insert", "insert-x1" -> inserts(name, scaled(2_000, scale), 1_000, "");
      case "stock-insert" -> inserts(name, scaled(1_000, scale), 1_000, "");
      case "shop" -> orders(name, scaled(150_000, scale));
      case "insert-x10" -> inserts(name, scaled(20_000, scale), 1_000, "");
      case "one-big" -> inserts(name, 1, scaled(1_000_000, scale), "");
      case "slow-target" ->
          inserts(
              name,
              scaled(4_000, scale),
              10,
              "ALTER TABLE foo ADD CHECK (pg_sleep(0.001) IS NOT NULL)");
      case "update" -> updates(name, scaled(2_000, scale), true);
      case "stock-update" -> updates(name, scaled(1_000, scale), true);
      case "keyless" -> updates(name, scaled(100, scale), false);
      case "keyless-x10" -> updates(name, scaled(1_000, scale), false);
      case "single-row" -> metrics(name, scaled(600_000, scale));
      case "transfer" -> transfers(name, scaled(300_000, scale), 100_000);
      case "transfer-hot" -> transfers(name, scaled(300_000, scale), 100);
      case "wide" -> wide(name, scaled(200, scale), 0);
      case "wide-toast" -> wide(name, scaled(30, scale), 250);
      case "hand-over" -> handOvers(name, scaled(20_000, scale));
      default -> throw new IllegalArgumentException("There is no workload '" + name + "'");
    };
  }

  static int scaled(int size, double scale) {
    return (int) Math.max(1, size * scale);
  }

  private static String tail(String table, long rows) {
    return "SELECT sum(hashtext(t::text)) FROM " + table + " t WHERE id > " + (rows - 200);
  }

  private static Workload inserts(String name, int transactions, int rows, String onTarget) {
    long all = (long) transactions * rows;
    return new Workload(
        name,
        "foo",
        FOO,
        "",
        INSERTS.formatted(transactions, rows),
        all,
        true,
        tail("foo", all),
        onTarget);
  }

  private static Workload updates(String name, int transactions, boolean keyed) {
    int rows = transactions * 1_000;
    // The keyless source has an index only while it writes the backlog.
    String updates = UPDATES.formatted(transactions, "foo", "value = random()");
    return new Workload(
        name,
        "foo",
        keyed
            ? FOO
            : "CREATE TABLE foo (id int, value float8); ALTER TABLE foo REPLICA IDENTITY FULL",
        FILL_FOO.formatted(rows),
        keyed
            ? updates
            : "CREATE INDEX helper ON foo (id); COMMIT; " + updates + "; DROP INDEX helper",
        rows,
        keyed,
        tail("foo", rows),
        "");
  }

  private static Workload metrics(String name, int rows) {
    return new Workload(
        name,
        "metrics",
        "CREATE TABLE metrics (time timestamp, name text, id numeric, value float8)",
        "",
        "FOR t IN 1..%d LOOP INSERT INTO metrics VALUES (clock_timestamp(), 'cpu', t, random()); COMMIT; END LOOP"
            .formatted(rows),
        rows,
        false,
        "SELECT CASE WHEN pg_relation_size('metrics') > %d THEN (SELECT count(*) FROM metrics) END"
            .formatted(rows * 59L),
        "");
  }

  private static Workload transfers(String name, int transfers, int accounts) {
    String backlog =
        """
        FOR t IN 1..%1$d LOOP
          UPDATE accounts SET balance = balance - t WHERE id = (t::bigint * 7919) %% %2$d;
          UPDATE accounts SET balance = balance + t WHERE id = (t::bigint * 104729 + 1) %% %2$d;
          COMMIT;
        END LOOP""";
    return new Workload(
        name,
        "accounts",
        "CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL)",
        "INSERT INTO accounts SELECT id, 0 FROM generate_series(0, %d - 1) id".formatted(accounts),
        backlog.formatted(transfers, accounts),
        2L * transfers,
        true,
        "SELECT sum(hashtext(a::text)) FROM accounts a WHERE id = ANY (ARRAY(SELECT (t::bigint * 7919) %% %2$d FROM generate_series(%1$d - 99, %1$d) t))"
            .formatted(transfers, accounts),
        "");
  }

  /**
   * Each transaction is an order, its three lines, and an update each of the stock and the
   * customer.
   */
  private static Workload orders(String name, int orders) {
    String schema =
        """
    CREATE TABLE customers (id int PRIMARY KEY, email text UNIQUE, orders int, last_order timestamptz);
    CREATE TABLE stock (id int PRIMARY KEY, name text, units int);
    CREATE TABLE orders (id uuid PRIMARY KEY, customer int REFERENCES customers, placed timestamptz, total numeric(12, 2), detail jsonb);
    CREATE INDEX ON orders (customer);
    CREATE TABLE lines (order_id uuid REFERENCES orders, n int, item int REFERENCES stock, price numeric(12, 2), PRIMARY KEY (order_id, n))""";
    String seed =
        """
    INSERT INTO customers SELECT id, 'customer' || id || '@example.com', 0, NULL FROM generate_series(0, 99999) id;
    INSERT INTO stock SELECT id, 'item ' || id, 1000000 FROM generate_series(0, 9999) id""";
    String backlog =
        """
    FOR t IN 1..%d LOOP
      DECLARE made uuid := md5(t::text); buyer int := t::bigint * 7919 %% 100000; first int := t::bigint * 104729 %% 10000;
      BEGIN
        INSERT INTO orders VALUES (made, buyer, clock_timestamp(), t %% 50000 / 100.0, jsonb_build_object('channel', 'web', 'coupon', t %% 7));
        INSERT INTO lines SELECT made, n, (first + n * 31) %% 10000, (t + n) %% 9000 / 100.0 FROM generate_series(1, 3) n;
        UPDATE stock SET units = units - 1 WHERE id = first;
        UPDATE customers SET orders = orders + 1, last_order = clock_timestamp() WHERE id = buyer;
      END;
      COMMIT;
    END LOOP""";
    return new Workload(
        name, "orders", schema, seed, backlog.formatted(orders), 6L * orders, true, "", "");
  }

  /** Ten columns of 160 bytes, and one of {@code toastedHashes} hashes, none of which compress. */
  private static Workload wide(String name, int transactions, int toastedHashes) {
    String columns = IntStream.range(0, 10).mapToObj(i -> "c" + i + " text").collect(joining(", "));
    String text = "(SELECT string_agg(md5(id || '/%d/' || n), '') FROM generate_series(1, %d) n)";
    String values =
        IntStream.range(0, 10).mapToObj(i -> text.formatted(i, 5)).collect(joining(", "));
    int rows = transactions * 1_000;
    return new Workload(
        name,
        "wide",
        "CREATE TABLE wide (id int PRIMARY KEY, n int, "
            + columns
            + ", big text); ALTER TABLE wide REPLICA IDENTITY FULL",
        "INSERT INTO wide SELECT id, 0, "
            + values
            + ", "
            + text.formatted(10, toastedHashes)
            + " FROM generate_series(1, "
            + rows
            + ") id",
        UPDATES.formatted(transactions, "wide", "n = n + 1"),
        rows,
        true,
        tail("wide", rows),
        "");
  }

  /** Every transaction swaps two rows' unique values, which no change record shows. */
  private static Workload handOvers(String name, int swaps) {
    String backlog =
        """
        FOR t IN 1..%d LOOP
          DECLARE a int := t * 7 %% 500; b int := 500 + t * 13 %% 500; x int; y int; BEGIN
            SELECT seat INTO x FROM seats WHERE id = a; SELECT seat INTO y FROM seats WHERE id = b;
            UPDATE seats SET seat = NULL WHERE id = a; UPDATE seats SET seat = x WHERE id = b; UPDATE seats SET seat = y WHERE id = a;
          END;
          COMMIT;
        END LOOP""";
    return new Workload(
        name,
        "seats",
        "CREATE TABLE seats (id int PRIMARY KEY, seat int UNIQUE)",
        "INSERT INTO seats SELECT id, id FROM generate_series(0, 999) id",
        backlog.formatted(swaps),
        3L * swaps,
        true,
        tail("seats", 0),
        "");
  }
}
