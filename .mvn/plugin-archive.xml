<?xml version="1.0" encoding="UTF-8"?>
<!-- A Confluent component archive: one folder with the jars that the worker does not provide. -->
<assembly xmlns="http://maven.apache.org/ASSEMBLY/2.2.0">
  <id>plugin</id>
  <formats>
    <format>zip</format>
  </formats>
  <files>
    <file>
      <source>${project.basedir}/../.mvn/manifest.json</source>
      <filtered>true</filtered>
    </file>
    <file>
      <source>${project.basedir}/../LICENSE</source>
      <outputDirectory>doc</outputDirectory>
    </file>
    <file>
      <source>${project.basedir}/../docker/connectors/${connector.kind}.json</source>
      <outputDirectory>etc</outputDirectory>
    </file>
  </files>
  <dependencySets>
    <dependencySet>
      <outputDirectory>lib</outputDirectory>
      <scope>runtime</scope>
      <excludes>
        <exclude>org.slf4j:slf4j-api</exclude>
        <exclude>org.apache.kafka:*</exclude>
        <exclude>io.debezium:debezium-connector-postgres</exclude>
        <exclude>jakarta.ws.rs:*</exclude>
        <exclude>*:lz4-java</exclude>
        <exclude>*:snappy-java</exclude>
        <exclude>*:zstd-jni</exclude>
      </excludes>
    </dependencySet>
  </dependencySets>
</assembly>
