package io.lockstep.it;

import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.parallel.Execution;
import org.junit.jupiter.api.parallel.ExecutionMode;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/**
 * The short set of crash tests: each fault once, but for the slowest. {@link CrashLong} deals
 * hundreds.
 */
@Execution(ExecutionMode.CONCURRENT) // It mostly waits, so the other classes run beside it.
class CrashIT {
  private static FaultInjector faults;

  @BeforeAll
  static void openTheBank() throws Exception {
    faults = new FaultInjector("crash", 1);
  }

  @ParameterizedTest
  @Execution(ExecutionMode.SAME_THREAD)
  @EnumSource(
      mode = EnumSource.Mode.EXCLUDE,
      names = {
        "FREEZE_THE_SOURCES_WORKER",
        "FREEZE_THE_SINKS_WORKER",
        "KILL_THE_SOURCES_WORKER",
        "SILENCE_CONNECTIONS",
        "KILL_THE_BROKER",
        "CRASH_IN_A_RELOAD",
        "CRASH_IN_A_STAGED_RELOAD",
        "CRASH_AFTER_A_SPECULATION",
        "CHANGE_THE_FORMAT"
      })
  void recoversWithNoTornSnapshot(FaultInjector.Fault fault) throws Exception {
    faults.deal(fault);
  }

  @AfterAll
  static void endsEqual() throws Exception {
    try (FaultInjector finished = faults) {
      finished.bank.finish();
    }
  }
}
