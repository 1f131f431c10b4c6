package io.lockstep.it;

import static org.assertj.core.api.Assertions.assertThat;

import com.sun.net.httpserver.HttpsServer;
import io.lockstep.embedded.Cleanup;
import io.lockstep.embedded.ConnectWorker;
import io.lockstep.embedded.Disk;
import io.lockstep.embedded.Installation;
import io.lockstep.rig.Cluster;
import io.lockstep.rig.SecuredKafka;
import io.lockstep.rig.TestStream;
import java.io.StringReader;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.common.acl.AccessControlEntry;
import org.apache.kafka.common.acl.AclBinding;
import org.apache.kafka.common.acl.AclOperation;
import org.apache.kafka.common.acl.AclPermissionType;
import org.apache.kafka.common.resource.PatternType;
import org.apache.kafka.common.resource.ResourcePattern;
import org.apache.kafka.common.resource.ResourceType;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/**
 * A stream on a cluster that is secured as the manual says: SASL with TLS, its ACLs and no others,
 * topics made in advance, and exactly-once sources.
 */
@Order(Cluster.HEAVY)
class SecuredClusterIT {
  private static final Pattern ACL =
      Pattern.compile(
          "(?m)^\\| (Topic|Group|Transactional id) `([^`*]+)(\\*?)` \\| ([\\w, ]+) \\|");

  private static void grantTheManualsAcls(SecuredKafka kafka, String stream) throws Exception {
    List<AclBinding> acls =
        ACL.matcher(Disk.read(Installation.resolve("docs/security.md")))
            .results()
            .flatMap(
                row ->
                    Stream.of(row.group(4).split(", "))
                        .map(
                            operation ->
                                new AclBinding(
                                    new ResourcePattern(
                                        ResourceType.fromString(row.group(1).replace(' ', '_')),
                                        row.group(2).replace("app", stream),
                                        row.group(3).isEmpty()
                                            ? PatternType.LITERAL
                                            : PatternType.PREFIXED),
                                    new AccessControlEntry(
                                        "User:" + SecuredKafka.USER,
                                        "*",
                                        AclOperation.fromString(
                                            operation.replace("Configs", "_Configs")),
                                        AclPermissionType.ALLOW))))
            .toList();
    kafka.admin.createAcls(acls).all().get();
  }

  private static ConnectWorker startWorker(SecuredKafka kafka) throws Exception {
    kafka
        .admin
        .createTopics(
            Stream.of("config", "offset", "status")
                .map(
                    store ->
                        new NewTopic("lockstep-" + store, 1, (short) 1)
                            .configs(Map.of("cleanup.policy", "compact")))
                .toList())
        .all()
        .get();
    Properties client = new Properties();
    client.load(new StringReader(kafka.clientSettings()));
    Map<String, String> settings =
        new HashMap<>(
            Map.of("exactly.once.source.support", "enabled", "session.timeout.ms", "45000"));
    List.of("", "producer.", "consumer.", "admin.")
        .forEach(
            prefix -> client.forEach((key, value) -> settings.put(prefix + key, value.toString())));
    return ConnectWorker.start(
        Installation.resolve("integration-tests/target").resolve("workers/secured"),
        kafka.address,
        new ConnectWorker.Options(
            "lockstep",
            Cluster.shared().plugins(),
            Cluster.Tuning.TESTS.connectJvm(),
            settings,
            Map.of()),
        "");
  }

  @Test
  @Tag("slow")
  void aStreamIsCheckedDeployedAndRestarted(@TempDir Path folder) throws Exception {
    try (SecuredKafka kafka = new SecuredKafka(folder);
        Cleanup open = new Cleanup()) {
      TestStream link = Cluster.shared().link().onBoth("CREATE TABLE t (id int PRIMARY KEY)");
      grantTheManualsAcls(kafka, link.name);
      ConnectWorker worker = startWorker(kafka);
      open.add(() -> worker.process().kill());
      open.add(link);
      link.connect = worker.client();
      HttpsServer gateway = kafka.gateway(worker.url(), "a.token");
      open.add(() -> gateway.stop(0));
      String url = "https://127.0.0.1:" + gateway.getAddress().getPort();
      String ca = "--connect-ca=" + kafka.certificate;
      String token = "--connect-token-file=" + Disk.write(folder.resolve("token"), "a.token\r\n");
      Path client = Disk.write(folder.resolve("client.properties"), kafka.clientSettings());
      assertThat(link.command(2, "deploy", "--connect", url, token)).contains("--connect-ca");
      assertThat(link.command(2, "deploy", "--connect", url, ca))
          .contains("401", "--connect-token-file");
      assertThat(
              link.command(
                  0,
                  "check",
                  "--connect",
                  url,
                  ca,
                  token,
                  "--kafka",
                  kafka.address,
                  "--kafka-config",
                  client.toString()))
          .contains("make the topics in advance");
      assertThat(
              link.command(
                  1,
                  "check",
                  "--kafka",
                  kafka.plainAddress(),
                  "--source-set",
                  "topic.creation.default.replication.factor=3"))
          .contains(
              "socket.request.max.bytes is 20000000", "would refuse topic", "replication factor");

      kafka
          .admin
          .createTopics(
              Stream.of(".lockstep", ".lockstep-packed", ".public.t")
                  .map(suffix -> new NewTopic(link.name + suffix, 2, (short) 1))
                  .toList())
          .all()
          .get();
      link.source.execute("INSERT INTO t VALUES (1)");
      link.command(
          0,
          "deploy",
          "--yes",
          "--connect",
          url,
          ca,
          token,
          "--source-set",
          "exactly.once.support=required",
          "--source-set",
          "topic.format=debezium",
          "--sink-set",
          "schema.evolution=basic");
      for (int round = 0; round < 2; round++) {
        link.source.execute("INSERT INTO t SELECT max(id) + generate_series(1, 1000) FROM t");
        link.awaitEqual();
        link.connect.restartTask(link.capture.name());
      }
      link.source.execute("DELETE FROM t WHERE id > 10");
      link.assertEqualOnceCaughtUp();
    }
  }
}
