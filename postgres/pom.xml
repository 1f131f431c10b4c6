<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>io.lockstep</groupId>
    <artifactId>lockstep</artifactId>
    <version>0.1.0</version>
  </parent>

  <artifactId>lockstep-postgres</artifactId>
  <description>Sessions, catalog queries, exported snapshots and the schema lockstep.</description>

  <dependencies>
    <dependency>
      <groupId>io.lockstep</groupId>
      <artifactId>lockstep-protocol</artifactId>
    </dependency>
    <dependency>
      <groupId>org.postgresql</groupId>
      <artifactId>postgresql</artifactId>
    </dependency>
  </dependencies>
</project>
