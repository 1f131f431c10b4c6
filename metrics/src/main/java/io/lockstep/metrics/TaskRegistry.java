package io.lockstep.metrics;

import static java.util.stream.Collectors.joining;

import com.codahale.metrics.MetricRegistry;
import com.codahale.metrics.jmx.JmxReporter;
import io.micrometer.core.instrument.Clock;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.jmx.JmxConfig;
import io.micrometer.jmx.JmxMeterRegistry;
import javax.management.MalformedObjectNameException;
import javax.management.ObjectName;

/**
 * Shows a task's meters as MBeans named {@code io.lockstep:type=...,connector=...,task=0,name=...}.
 */
public final class TaskRegistry {
  private TaskRegistry() {}

  public static MeterRegistry of(String type, String connector) {
    MetricRegistry metrics = new MetricRegistry();
    JmxReporter reporter =
        JmxReporter.forRegistry(metrics)
            .createsObjectNamesWith((unused, domain, keys) -> objectName(type, connector, keys))
            .build();
    return new JmxMeterRegistry(
        JmxConfig.DEFAULT, Clock.SYSTEM, (id, convention) -> keys(id), metrics, reporter);
  }

  private static String keys(Meter.Id id) {
    return "name="
        + id.getName()
        + id.getTags().stream()
            .map(tag -> "," + tag.getKey() + "=" + tag.getValue())
            .collect(joining());
  }

  private static ObjectName objectName(String type, String connector, String keys) {
    try {
      return new ObjectName(
          "io.lockstep:type="
              + type
              + ",connector="
              + (connector.matches("[\\w.-]+") ? connector : ObjectName.quote(connector))
              + ",task=0,"
              + keys);
    } catch (MalformedObjectNameException e) {
      throw new IllegalStateException(e);
    }
  }
}
