<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.lockstep</groupId>
    <artifactId>lockstep</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>lockstep-scheduler</artifactId>
  <description>The sink's decisions: regrouping, batches, dependencies and recovery.</description>

  <dependencies>
    <dependency>
      <groupId>io.lockstep</groupId>
      <artifactId>lockstep-protocol</artifactId>
    </dependency>
    <dependency>
      <groupId>net.jqwik</groupId>
      <artifactId>jqwik</artifactId>
      <version>1.9.3</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
