package io.lockstep.sink.ddl;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.groupingBy;
import static java.util.stream.Collectors.joining;

import io.lockstep.postgres.definition.Definitions;
import io.lockstep.postgres.definition.ObjectKind;
import io.lockstep.postgres.definition.Plan;
import io.lockstep.postgres.definition.SchemaObject;
import io.lockstep.postgres.jdbc.Sql;
import io.lockstep.sink.target.TargetConnections;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTransientException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Queue;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Runs a first schema's statements many to a round trip and a transaction, and builds its indexes
 * and keys on several connections at once.
 */
record BulkDdl(TargetConnections connections, String stream, int workers) {
  /** The tables whose indexes one connection takes at a time, at most. */
  private static final int TABLES_AT_ONCE = 25;

  /**
   * Whether a step may run with others. The driver cannot tell where a routine's body ends, and a
   * drop has checks of its own.
   */
  static boolean suits(Plan.Step step) {
    return step.object().kind() != ObjectKind.ROUTINE && !step.statement().startsWith("DROP ");
  }

  /**
   * Runs the steps with the effect of their order. After a failure, returns those that have not
   * been run.
   */
  List<Plan.Step> run(List<Plan.Step> steps, Definitions definitions) throws SQLException {
    for (int from = 0, to; from < steps.size(); from = to) {
      boolean builds = isBuild(steps.get(from), definitions);
      to = from + 1;
      while (to < steps.size() && isBuild(steps.get(to), definitions) == builds) {
        to++;
      }
      List<Plan.Step> left =
          builds
              ? inParallel(steps.subList(from, to))
              : drain(
                  new ArrayDeque<>(pieces(steps.subList(from, to), DdlSession.STATEMENTS_AT_ONCE)));
      if (!left.isEmpty()) {
        return Stream.concat(left.stream(), steps.stream().skip(to)).toList();
      }
    }
    return List.of();
  }

  /** Whether a step builds an index or a key, and locks only its own table. */
  static boolean isBuild(Plan.Step step, Definitions definitions) {
    SchemaObject object = step.object();
    return object.hasIndex()
        && object.equals(definitions.find(object.name()))
        && !definitions.top(object).has("expression");
  }

  private static <T> List<List<T>> pieces(List<T> all, int size) {
    return IntStream.iterate(0, at -> at < all.size(), at -> at + size)
        .mapToObj(at -> all.subList(at, Math.min(all.size(), at + size)))
        .toList();
  }

  private List<Plan.Step> inParallel(List<Plan.Step> builds) throws SQLException {
    List<List<Plan.Step>> tables =
        List.copyOf(
            builds.stream()
                .collect(groupingBy(step -> requireNonNull(step.object().parent())))
                .values());
    Queue<List<Plan.Step>> queue = new ConcurrentLinkedQueue<>();
    pieces(tables, Math.min(TABLES_AT_ONCE, 1 + tables.size() / (16 * workers)))
        .forEach(piece -> queue.add(piece.stream().flatMap(List::stream).toList()));
    int count = Math.min(workers, queue.size());
    ExecutorService threads =
        Executors.newFixedThreadPool(
            count, task -> new Thread(task, "lockstep-" + stream + "-index"));
    try {
      List<Plan.Step> left = new ArrayList<>();
      for (Future<List<Plan.Step>> result :
          threads.invokeAll(
              Collections.<Callable<List<Plan.Step>>>nCopies(count, () -> drain(queue)))) {
        left.addAll(result.get());
      }
      return left;
    } catch (InterruptedException e) {
      Thread.currentThread().interrupt();
      throw new SQLTransientException("Interrupted while building indexes", e);
    } catch (ExecutionException e) {
      throw new IllegalStateException(e.getCause());
    } finally {
      threads.shutdownNow();
    }
  }

  /**
   * Commits pieces until there are none. If one fails, or no connection is free, returns it and the
   * rest.
   */
  private List<Plan.Step> drain(Queue<List<Plan.Step>> pieces) {
    List<Plan.Step> piece = pieces.poll();
    try (Connection connection = connections.apply(stream)) {
      for (; piece != null; piece = pieces.poll()) {
        Sql.execute(
            connection,
            piece.stream()
                .map(Plan.Step::statement)
                .collect(
                    joining(
                        ";\n",
                        "BEGIN; "
                            + DdlSession.PLANS.formatted("on")
                            + "; "
                            + TargetConnections.DATABASE_PATH
                            + ";\n",
                        ";\nCOMMIT")));
      }
      return List.of();
    } catch (SQLException e) {
      List<Plan.Step> left = new ArrayList<>();
      for (; piece != null; piece = pieces.poll()) {
        left.addAll(piece);
      }
      return left;
    }
  }
}
