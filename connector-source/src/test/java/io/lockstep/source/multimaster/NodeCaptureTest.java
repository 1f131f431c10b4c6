package io.lockstep.source.multimaster;

import static org.assertj.core.api.Assertions.assertThat;

import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.time.Clock;
import io.lockstep.source.wal.MessageKind;
import io.lockstep.source.wal.WalMessage;
import java.util.Map;
import org.junit.jupiter.api.Test;

class NodeCaptureTest {
  private final NodeCapture node =
      new NodeCapture(
          new SourceConfig(Map.of("topic.prefix", "a", "node.name", "a")), null, Clock.SYSTEM);

  private void emit(MessageKind kind, String content) {
    node.onMessage(new WalMessage.Emitted(kind, content));
  }

  @Test
  void aVersionBelongsToTheNextChangeAlone() {
    emit(MessageKind.VERSION, "999");
    emit(MessageKind.VERSION, "12~ab_1.5");
    assertThat(node.takeVersion()).isEqualTo("12~ab_1.5");
    assertThat(node.takeVersion()).isEmpty();
    emit(MessageKind.VERSION, "1;u=0");
    assertThat(node.takeVersion()).isEmpty();
  }

  @Test
  void aSinksMarkHidesOnlyTheChangesThatNoTriggerFiredFor() {
    emit(MessageKind.APPLIED, "");
    assertThat(node.skipsNextChange()).isTrue();
    emit(MessageKind.VERSION, "");
    assertThat(node.skipsNextChange()).isFalse();
    node.takeVersion();
    assertThat(node.skipsNextChange()).isTrue();
    node.onMessage(new WalMessage.Begin(1, 0, 1));
    assertThat(node.skipsNextChange()).isFalse();
  }
}
