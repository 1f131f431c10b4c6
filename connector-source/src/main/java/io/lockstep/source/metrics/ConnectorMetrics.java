package io.lockstep.source.metrics;

import static java.util.stream.Collectors.joining;

import io.lockstep.source.config.SourceConfig;
import java.lang.management.ManagementFactory;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.LongSupplier;
import java.util.function.Supplier;
import java.util.stream.Stream;
import javax.management.Attribute;
import javax.management.AttributeList;
import javax.management.AttributeNotFoundException;
import javax.management.DynamicMBean;
import javax.management.InstanceNotFoundException;
import javax.management.JMException;
import javax.management.MBeanAttributeInfo;
import javax.management.MBeanInfo;
import javax.management.MBeanRegistrationException;
import javax.management.ObjectName;
import javax.management.ReflectionException;
import org.apache.kafka.connect.errors.ConnectException;

/**
 * The same figures in Debezium's two MBeans of {@code type=connector-metrics}, for alerts that were
 * written for it.
 */
record ConnectorMetrics(SourceMetrics metrics, SourceConfig config, LongSupplier queuedBytes) {
  /**
   * The task that has each name. One that is slow to stop must not unregister its successor's
   * MBean.
   */
  private static final Map<ObjectName, Object> OWNERS = new HashMap<>();

  /** An MBean of read-only attributes. */
  private record Attributes(Map<String, Supplier<Object>> values) implements DynamicMBean {
    @Override
    public Object getAttribute(String name) throws AttributeNotFoundException {
      Supplier<Object> value = values.get(name);
      if (value == null) {
        throw new AttributeNotFoundException(name);
      }
      return value.get();
    }

    @Override
    public AttributeList getAttributes(String[] names) {
      return new AttributeList(
          Stream.of(names)
              .flatMap(
                  name ->
                      Stream.ofNullable(values.get(name))
                          .map(value -> new Attribute(name, value.get())))
              .toList());
    }

    @Override
    public void setAttribute(Attribute attribute) throws AttributeNotFoundException {
      throw new AttributeNotFoundException(attribute.getName());
    }

    @Override
    public AttributeList setAttributes(AttributeList attributes) {
      return new AttributeList();
    }

    @Override
    public Object invoke(String action, Object[] arguments, String[] signature)
        throws ReflectionException {
      throw new ReflectionException(new NoSuchMethodException(action));
    }

    @Override
    public MBeanInfo getMBeanInfo() {
      return new MBeanInfo(
          getClass().getName(),
          "",
          values.entrySet().stream()
              .map(
                  each ->
                      new MBeanAttributeInfo(
                          each.getKey(),
                          each.getValue().get().getClass().getName(),
                          each.getKey(),
                          true,
                          false,
                          false))
              .toArray(MBeanAttributeInfo[]::new),
          null,
          null,
          null);
    }
  }

  /** Registers both, and returns what unregisters them. */
  Runnable register() {
    Runnable streaming =
        register(
            "streaming",
            Map.of(
                "Connected", () -> metrics.connected,
                "MilliSecondsBehindSource", metrics::lagMillis,
                "NumberOfCommittedTransactions", metrics.transactions::get,
                "TotalNumberOfEventsSeen", metrics::changes,
                "TotalNumberOfCreateEventsSeen", metrics.inserts::get,
                "TotalNumberOfUpdateEventsSeen", metrics.updates::get,
                "TotalNumberOfDeleteEventsSeen", metrics.deletes::get));
    Runnable snapshot =
        register(
            "snapshot",
            Map.of(
                "SnapshotRunning", () -> metrics.load == SourceMetrics.Load.RUNNING,
                "SnapshotCompleted", () -> metrics.load == SourceMetrics.Load.COMPLETED,
                "SnapshotAborted", () -> metrics.load == SourceMetrics.Load.ABORTED,
                "SnapshotDurationInSeconds", metrics::loadSeconds,
                "TotalTableCount", () -> metrics.tables,
                "RemainingTableCount",
                    () -> Math.max(0, metrics.tables - metrics.loadedTables.get()),
                "TotalNumberOfEventsSeen", metrics.loadedRows::get));
    return () -> {
      streaming.run();
      snapshot.run();
    };
  }

  private Runnable register(String context, Map<String, Supplier<Object>> own) {
    Map<String, Supplier<Object>> values = new TreeMap<>(own);
    values.put("MilliSecondsSinceLastEvent", () -> metrics.millisSince(metrics.lastEventMicros));
    values.put("CurrentQueueSizeInBytes", queuedBytes::getAsLong);
    values.put("MaxQueueSizeInBytes", () -> config.queueLimits().bytes());
    Map<String, String> tags = new LinkedHashMap<>();
    tags.put("context", context);
    tags.put("server", config.prefix());
    tags.putAll(config.metricTags());
    try {
      ObjectName name =
          new ObjectName(
              tags.entrySet().stream()
                  .map(
                      tag ->
                          tag.getKey()
                              + "="
                              + (tag.getValue().matches("[\\w%. \\t-]*")
                                  ? tag.getValue()
                                  : ObjectName.quote(tag.getValue())))
                  .collect(joining(",", "debezium.postgres:type=connector-metrics,", "")));
      synchronized (OWNERS) {
        unregister(name);
        ManagementFactory.getPlatformMBeanServer().registerMBean(new Attributes(values), name);
        OWNERS.put(name, values);
      }
      return () -> {
        synchronized (OWNERS) {
          if (OWNERS.remove(name, values)) {
            unregister(name);
          }
        }
      };
    } catch (JMException e) {
      throw new ConnectException(
          "Cannot register the metrics: " + e.getMessage() + ". Check custom.metric.tags.", e);
    }
  }

  private static void unregister(ObjectName name) {
    try {
      ManagementFactory.getPlatformMBeanServer().unregisterMBean(name);
    } catch (InstanceNotFoundException | MBeanRegistrationException e) {
      // It is gone already.
    }
  }
}
