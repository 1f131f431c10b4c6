package io.lockstep.source.publish;

import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.source.config.SourceConfig;
import io.lockstep.source.config.SourceConfigValidator;
import io.lockstep.source.config.ValidationResult;
import java.util.Map;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class TransformTrialTest {
  @ParameterizedTest
  @CsvSource({
    "ExtractField$Value,field,after,",
    "ExtractField$Key,field,id,",
    "ValueToKey,fields,id,",
    "InsertField$Value,static.value,x,",
    "DropHeaders,headers,lockstep,",
    "HoistField$Value,field,x,",
    "Filter,unused,x,would drop",
    "ExtractField$Value,field,odd name,would fail"
  })
  void onlyATransformThatWouldDropOrFailIsRefused(
      String type, String key, String value, String harm) {
    Map<String, String> settings =
        Map.of(
            "topic.prefix",
            "app",
            "database.hostname",
            "h",
            "database.user",
            "u",
            "database.dbname",
            "d",
            "topic.format",
            "debezium",
            "transforms",
            "t",
            "transforms.t.type",
            "org.apache.kafka.connect.transforms." + type,
            "transforms.t." + key,
            value,
            "transforms.t.static.field",
            "added");
    ValidationResult problems = SourceConfigValidator.of(settings);
    new TransformTrial(new SourceConfig(settings), settings).check(problems);
    if (harm == null) {
      problems.throwIfAny();
    } else {
      assertThatThrownBy(problems::throwIfAny).hasMessageContainingAll(harm, "negate=true");
    }
  }
}
