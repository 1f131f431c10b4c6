package io.lockstep.scheduler.batch;

/**
 * Sizes batches from how long they take. Cheap rows make large batches, which spread the cost of a
 * commit; slow rows make small ones, so that every connection has some.
 */
final class BatchSizer {
  static final long USUAL_AIM_NANOS = 250_000_000;
  private static final int MOST_ROWS = 50_000;

  private double limit = 64;
  private long quickest = Long.MAX_VALUE;
  private final long aimNanos;

  BatchSizer(long aimNanos) {
    this.aimNanos = aimNanos;
  }

  /** How many rows the next batch should take, given the waiting rows and the idle workers. */
  int rows(long waiting, int idleWorkers) {
    long share = (waiting + idleWorkers - 1) / idleWorkers;
    return (int) Math.max(1, Math.min(limit, Math.max((double) share, limit / 8)));
  }

  void observe(int rows, long nanos, boolean scanned) {
    quickest = Math.min(quickest, nanos);
    // Aim for at least four times the quickest batch, so that network latency stays a small part.
    double aim = Math.max((double) aimNanos, 4.0 * quickest);
    double fitting = rows * aim / Math.max(1, nanos);
    if (scanned) {
      limit = MOST_ROWS;
    } else if (nanos > aim && rows > 0) {
      limit = Math.max(1, Math.min(limit, Math.max(fitting, limit / 2)));
    } else {
      limit = Math.min(MOST_ROWS, Math.max(limit, Math.min(fitting, rows * 8.0)));
    }
  }
}
