package io.lockstep.rig;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.cli.demo.Auditor;
import io.lockstep.cli.demo.Bank;
import io.lockstep.cli.demo.Tellers;
import java.sql.SQLException;
import java.time.Duration;

/**
 * The bank on a link: tellers write from before the load begins, and an auditor reads from when it
 * ends.
 */
public final class BusyBank implements AutoCloseable {
  public static final int ACCOUNTS = 500;

  private static final Duration PAUSE = Duration.ofMillis(20);

  private final TestStream link;
  private final Tellers tellers;
  private Auditor auditor;
  private long checkedBefore;

  public BusyBank(TestStream link) throws SQLException {
    this.link = link;
    Bank.open(link.source, ACCOUNTS);
    // JSON with schemas costs many times as much for each row, and a starved sink would never catch
    // up.
    tellers =
        Tellers.start(
            link.source,
            ACCOUNTS,
            3,
            link.capture.config().containsKey("value.converter") ? PAUSE : PAUSE.multipliedBy(6));
    link.start();
    auditor = Auditor.start(link.target, ACCOUNTS, PAUSE);
  }

  /** Waits until the auditor has seen so many more states of the target. */
  public void awaitStates(int more) {
    long goal = auditor.distinct() + more;
    link.awaitHealthy(() -> auditor.distinct() >= goal);
    assertThat(auditor.flaws()).isEmpty();
  }

  /** Runs something that takes the target back in time, with the auditor away. */
  public void whileUnaudited(Runnable restore) {
    auditor.close();
    assertThat(auditor.flaws()).isEmpty();
    checkedBefore += auditor.checked();
    restore.run();
    auditor = Auditor.start(link.target, ACCOUNTS, PAUSE);
  }

  /** Stops the tellers, and checks that no snapshot was torn and that the tables end equal. */
  public void finish() throws SQLException {
    tellers.close();
    link.assertEqualOnceCaughtUp();
    auditor.close();
    assertThat(auditor.flaws()).isEmpty();
  }

  public long snapshotsChecked() {
    return checkedBefore + auditor.checked();
  }

  @Override
  public void close() {
    tellers.close();
    auditor.close();
  }
}
