package io.lockstep.source.capture;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.protocol.ServerIdentity;
import io.lockstep.protocol.StreamPosition;
import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.publish.SlotNotes;
import io.lockstep.source.publish.SourceOffset;
import io.lockstep.source.wal.ReplicationSlot;
import java.util.Map;
import java.util.function.Function;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class StartPlanTest {
  private static SourceOffset offset(SourceOffset.Phase phase, long lsn) {
    return new SourceOffset(1, 1, phase, StreamPosition.at(lsn), "7", 1, "", "s");
  }

  @ParameterizedTest(name = "{0}")
  @CsvSource(
      delimiter = '|',
      textBlock =
          """
      a first start                 | INITIAL     | true  |           | false | none | same     | load
      a first start with no load    | NO_DATA     | true  |           | false | none | same     | adopt
      a slot to take over           | NO_DATA     | true  |           | false | ok   | same     | adopt
      a lost slot to take over      | NO_DATA     | true  |           | false | lost | same     | cannot be taken over
      a restart                     | INITIAL     | true  | STREAMING | false | ok   | same     | resume 100
      a load that is in Kafka       | INITIAL     | true  | LOADED    | false | ok   | same     | resume 100
      a load that was cut short     | INITIAL     | true  | LOADING   | false | ok   | same     | load
      that with its slot lost       | INITIAL     | true  | LOADING   | false | lost | same     | drop and load
      a load that only a note shows | INITIAL     | true  |           | true  | ok   | same     | resume 50
      a note beside an old offset   | INITIAL     | true  | LOADING   | true  | ok   | same     | resume 50
      a note beside a later offset  | INITIAL     | true  | STREAMING | true  | ok   | same     | resume 100
      always, as the task starts    | ALWAYS      | true  | STREAMING | true  | ok   | same     | load
      always, as it reconnects      | ALWAYS      | false | STREAMING | false | ok   | same     | resume 100
      a dropped slot                | INITIAL     | true  | STREAMING | false | none | same     | is gone
      an invalidated slot           | INITIAL     | true  | STREAMING | false | lost | same     | max_slot_wal_keep_size
      when needed, a dropped slot   | WHEN_NEEDED | true  | STREAMING | false | none | same     | load
      when needed, a lost slot      | WHEN_NEEDED | false | STREAMING | false | lost | same     | drop and load
      when needed, but it is not    | WHEN_NEEDED | true  | STREAMING | false | ok   | same     | resume 100
      another server                | INITIAL     | true  | STREAMING | false | ok   | other    | is another server
      a restore to an earlier point | INITIAL     | true  | STREAMING | false | ok   | restored | was restored
      a failover before the offset  | INITIAL     | true  | STREAMING | false | ok   | fork 90  | failed over
      a failover after it           | INITIAL     | true  | STREAMING | false | ok   | fork 110 | resume 100
      """)
  void choosesHowToStart(
      String name,
      SourceConfig.SnapshotMode mode,
      boolean firstEpoch,
      SourceOffset.Phase phase,
      boolean noted,
      String slot,
      String server,
      String expected) {
    ServerIdentity identity =
        server.startsWith("fork")
            ? new ServerIdentity(2, "7", 2, Map.of(1L, Long.valueOf(server.substring(5))))
            : new ServerIdentity(2, server.equals("other") ? "8" : "7", 1, Map.of());
    StartPlan plan =
        StartPlan.choose(
            new StartPlan.Situation(
                mode,
                firstEpoch,
                phase == null ? null : offset(phase, 100),
                noted ? new SlotNotes.LoadNote(offset(SourceOffset.Phase.LOADED, 50), "") : null,
                "s",
                slot.equals("none") ? null : new ReplicationSlot.Slot(40, slot.equals("lost")),
                identity,
                server.equals("restored") ? 99 : 200));
    if (plan instanceof StartPlan.Refuse refuse) {
      assertThat(expected).doesNotMatch("resume.*|.*load|adopt");
      assertThat(refuse.message()).contains(expected);
    } else {
      assertThat(
              plan instanceof StartPlan.Resume resume
                  ? "resume " + resume.offset().position().lsn()
                  : plan instanceof StartPlan.Load load
                      ? load.dropsSlot() ? "drop and load" : "load"
                      : "adopt")
          .isEqualTo(expected);
    }
  }

  @ParameterizedTest(name = "{0}")
  @CsvSource({
    "the usual case, 1, 7, plan, true",
    "a note that gives the load up, 1, 7, '', false",
    "a note of an earlier generation, 2, 7, plan, false",
    "another server, 1, 8, plan, false"
  })
  void anInterruptedLoadGoesOnFromItsNote(
      String name, long generation, String system, String plan, boolean goesOn) {
    SlotNotes.LoadNote note = new SlotNotes.LoadNote(offset(SourceOffset.Phase.LOADING, 50), plan);
    SourceOffset latest =
        new SourceOffset(
            generation,
            generation,
            SourceOffset.Phase.LOADING,
            StreamPosition.at(50),
            "7",
            1,
            "",
            "s");
    assertThat(
            StartPlan.choose(
                new StartPlan.Situation(
                    SourceConfig.SnapshotMode.INITIAL,
                    true,
                    latest,
                    note,
                    "s",
                    new ReplicationSlot.Slot(40, false),
                    new ServerIdentity(3, system, 1, Map.of()),
                    200)))
        .isEqualTo(new StartPlan.Load(false, goesOn ? note : null));
  }

  @Test
  void aPredecessorIsFollowedOnlyOnItsSlotAndAfterItsSnapshot() {
    ServerIdentity server = new ServerIdentity(2, "7", 1, Map.of());
    Function<ReplicationSlot.Slot, StartPlan.Situation> with =
        slot ->
            new StartPlan.Situation(
                SourceConfig.SnapshotMode.INITIAL, true, null, null, "s", slot, server, 200);
    ReplicationSlot.Slot slot = new ReplicationSlot.Slot(50, false);
    assertThat(StartPlan.choose(with.apply(slot), new StartPlan.Predecessor(90, true)))
        .isEqualTo(new StartPlan.Adopt(90));
    assertThat(StartPlan.choose(with.apply(slot), new StartPlan.Predecessor(0, false)))
        .isInstanceOf(StartPlan.Load.class);
    assertThat(StartPlan.choose(with.apply(slot), new StartPlan.Predecessor(201, true)))
        .isInstanceOf(StartPlan.Refuse.class);
    assertThat(StartPlan.choose(with.apply(null), new StartPlan.Predecessor(90, true)))
        .isInstanceOf(StartPlan.Refuse.class);
  }
}
