package io.lockstep.rig;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.util.Map;
import java.util.function.Consumer;
import org.testcontainers.DockerClientFactory;
import org.testcontainers.kafka.KafkaContainer;
import org.testcontainers.postgresql.PostgreSQLContainer;

/**
 * The databases and the broker from Testcontainers. This has never been run against a Docker
 * engine.
 */
final class Containers {
  private Containers() {}

  static boolean areAvailable() {
    return !Boolean.getBoolean("lockstep.embedded")
        && DockerClientFactory.instance().isDockerAvailable();
  }

  static Cluster.Addresses start(Consumer<AutoCloseable> open) {
    KafkaContainer kafka =
        new KafkaContainer("apache/kafka:4.1.0").withEnv("KAFKA_NUM_PARTITIONS", "4");
    open.accept(kafka);
    kafka.start();
    return new Cluster.Addresses(postgres(open), postgres(open), kafka.getBootstrapServers());
  }

  private static ConnectionInfo postgres(Consumer<AutoCloseable> open) {
    String wanted = System.getProperty("lockstep.postgres", "");
    PostgreSQLContainer server =
        new PostgreSQLContainer("postgres:" + (wanted.matches("\\d+") ? wanted : "18"))
            .withUsername("postgres")
            .withDatabaseName("postgres")
            .withCommand(
                "postgres -c fsync=off -c track_commit_timestamp=on -c wal_level=logical -c max_replication_slots=40 -c max_wal_senders=40 -c max_connections=200");
    open.accept(server);
    server.start();
    return new ConnectionInfo(
        server.getHost(),
        server.getMappedPort(5432),
        "postgres",
        "postgres",
        server.getPassword(),
        Map.of());
  }
}
