package io.lockstep.sink.consume;

import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Notices that a stream stands still, and says so in the log now and then. */
public final class StallDetector {
  private static final Logger LOG = LoggerFactory.getLogger(StallDetector.class);
  private static final long STALL_MILLIS = 2_000;
  private static final long REPORT_MILLIS = 30_000;

  private final String stream;
  private final ConsumerAccess consumerAccess;
  private boolean moved = true;
  private long movedAt;
  private long reportedAt;
  private @Nullable String awaited;

  public StallDetector(String stream, ConsumerAccess consumerAccess) {
    this.stream = stream;
    this.consumerAccess = consumerAccess;
  }

  public void moved() {
    moved = true;
  }

  /** Whether nothing has been released for a while, although there was room. */
  public boolean check(long nowMillis, boolean heldBack) {
    if (moved || heldBack) {
      moved = false;
      movedAt = nowMillis;
      reportedAt = nowMillis;
      awaited = null;
      consumerAccess.postponeTopicSearch(nowMillis);
    }
    return millis(nowMillis) >= STALL_MILLIS;
  }

  public long millis(long nowMillis) {
    return nowMillis - movedAt;
  }

  public void waitingFor(String what, long nowMillis) {
    awaited = what;
    if (nowMillis - reportedAt >= REPORT_MILLIS) {
      reportedAt = nowMillis;
      LOG.warn(
          "Stream '{}' has stood still for {} s, waiting for {}",
          stream,
          millis(nowMillis) / 1000,
          what);
    }
  }

  public Optional<String> awaited() {
    return Optional.ofNullable(awaited);
  }
}
