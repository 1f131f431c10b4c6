<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.lockstep</groupId>
    <artifactId>lockstep</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>lockstep-metrics</artifactId>
  <description>The registry that shows a task's metrics as MBeans.</description>

  <dependencies>
    <dependency>
      <groupId>io.micrometer</groupId>
      <artifactId>micrometer-registry-jmx</artifactId>
      <version>1.18.0</version>
    </dependency>
  </dependencies>
</project>
