package io.lockstep.cli;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class DatabaseUrlsTest {
  @Test
  void readsBothKindsOfUrl() {
    ConnectionInfo expected =
        new ConnectionInfo(
            "db.example", 6543, "my db", "me", "p@ss+", Map.of("sslmode", "require"));
    assertThat(
            DatabaseUrls.parse(
                "postgres://me:p%40ss+@db.example:6543/my%20db?sslmode=require", Map.of()))
        .isEqualTo(expected);
    assertThat(
            DatabaseUrls.parse(
                "jdbc:postgresql://db.example:6543/my+db?user=me&password=p%40ss%2B&sslmode=require",
                Map.of()))
        .isEqualTo(expected);
  }

  @Test
  void theEnvironmentFillsWhatIsLeftOut() {
    assertThat(
            DatabaseUrls.parse("postgresql://[::1]", Map.of("PGUSER", "me", "PGPASSWORD", "hush")))
        .isEqualTo(new ConnectionInfo("[::1]", 5432, "me", "me", "hush", Map.of()));
  }

  @Test
  void aPasswordMayComeFromThePasswordFile(@TempDir Path folder) throws IOException {
    System.setProperty(
        "org.postgresql.pgpassfile",
        Files.writeString(folder.resolve("pgpass"), "other:*:*:*:wrong\nhost:5432:db:me:right\n")
            .toString());
    try {
      assertThat(DatabaseUrls.parse("postgresql://me@host/db", Map.of()).password())
          .isEqualTo("right");
    } finally {
      System.clearProperty("org.postgresql.pgpassfile");
    }
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "mysql://me:hush@host/db",
        "host=db password='hush",
        "postgresql://me:50%hush@host/db",
        "postgresql://me:hush/x@host/db",
        "postgresql://me:hush?x@host/db"
      })
  void aBadUrlIsRefusedWithoutBeingRepeated(String url) {
    assertThatThrownBy(() -> DatabaseUrls.parse(url, Map.of()))
        .isInstanceOf(picocli.CommandLine.TypeConversionException.class)
        .hasMessageNotContaining("hush");
  }

  @Test
  void libpqsOptionsComeBeforeItsVariables() {
    assertThat(
            DatabaseUrls.parse(
                    "postgresql://me@host/db?channel_binding=require&connect_timeout=3",
                    Map.of(
                        "PGSSLMODE",
                        "verify-full",
                        "PGCONNECT_TIMEOUT",
                        "9",
                        "PGCLIENTENCODING",
                        "UTF8"))
                .options())
        .isEqualTo(
            Map.of("sslmode", "verify-full", "channelBinding", "require", "connectTimeout", "3"));
  }

  @Test
  void whatCannotBeObeyedIsRefusedByName() {
    assertThatThrownBy(
            () -> DatabaseUrls.parse("postgresql://me@host/db", Map.of("PGSSLCRL", "revoked")))
        .hasMessageContaining("PGSSLCRL");
    assertThatThrownBy(
            () -> DatabaseUrls.parse("postgresql://me@host/db?requirepeer=postgres", Map.of()))
        .hasMessageContaining("requirepeer");
    assertThatThrownBy(
            () -> DatabaseUrls.parse("postgresql://me@host/db?ssl_mode=require", Map.of()))
        .hasMessageContaining("nearest is sslmode");
  }

  @Test
  void readsKeywordsAndSeveralHosts() {
    ConnectionInfo database =
        DatabaseUrls.parse(
            " host = a,::1 port=1,2 dbname='my \\'db' user=me password=p\\ ä sslmode=disable",
            Map.of());

    assertThat(database.jdbcUrl())
        .isEqualTo("jdbc:postgresql://a:1,[::1]:2/my+%27db?sslmode=disable");
    assertThat(database)
        .isEqualTo(
            DatabaseUrls.parse(
                "postgresql://me:p%20ä@a:1,[::1]:2/my%20'db?sslmode=disable", Map.of()));
    assertThat(DatabaseUrls.parse("postgresql://a,b/db", Map.of("PGPORT", "7")).jdbcUrl())
        .isEqualTo("jdbc:postgresql://a:7,b:7/db");
  }

  @Test
  void aServiceComesBetweenTheTextAndTheEnvironment(@TempDir Path folder) throws IOException {
    System.setProperty(
        "org.postgresql.pgservicefile",
        Files.writeString(
                folder.resolve("services"),
                "[shop]\r\nhost=db\r\nport=6000\r\ndbname=shop\r\nuser=me\r\n")
            .toString());
    try {
      assertThat(
              DatabaseUrls.parse(
                  "service=shop user=you", Map.of("PGPORT", "1", "PGPASSWORD", "hush")))
          .isEqualTo(new ConnectionInfo("db", 6000, "shop", "you", "hush", Map.of()));
      assertThatThrownBy(() -> DatabaseUrls.parse("service=other", Map.of()))
          .hasMessageContaining("service 'other'");
    } finally {
      System.clearProperty("org.postgresql.pgservicefile");
    }
  }
}
