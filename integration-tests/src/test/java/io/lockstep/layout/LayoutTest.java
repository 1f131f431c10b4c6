package io.lockstep.layout;

import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static com.tngtech.archunit.library.dependencies.SlicesRuleDefinition.slices;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.Dependency;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import com.tngtech.archunit.core.importer.ImportOption;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Executors;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** Holds the layout that {@code docs/design.md} describes. */
class LayoutTest {
  /**
   * Each module's packages. A package may use only those before it. The empty name is the module's
   * top package.
   */
  private static final Map<String, List<String>> PACKAGES =
      Map.of(
          "protocol",
          List.of("", "packed", "debezium", "speculation", "synchronous"),
          "scheduler",
          List.of(
              "regroup",
              "batch",
              "recovery",
              "debezium",
              "speculation",
              "multimaster",
              "synchronous"),
          "postgres",
          List.of("jdbc", "catalog", "definition", "snapshot", "state", "trigger", "synchronous"),
          "metrics",
          List.of(""),
          "source",
          List.of(
              "time",
              "config",
              "wal",
              "metrics",
              "catalog",
              "publish",
              "format",
              "schema",
              "load",
              "capture",
              "ddl",
              "debezium",
              "speculation",
              "multimaster",
              "synchronous",
              ""),
          "sink",
          List.of(
              "config",
              "metrics",
              "target",
              "decode",
              "consume",
              "schema",
              "ddl",
              "statement",
              "apply",
              "pipeline",
              "debezium",
              "speculation",
              "multimaster",
              "synchronous",
              ""),
          "embedded",
          List.of(""),
          "cli",
          List.of("terminal", "status", "deploy", "cutover", "check", "verify", "run", "demo", ""));

  private static final Map<String, List<String>> MODULES_USED =
      Map.of(
          "protocol",
          List.of(),
          "scheduler",
          List.of("protocol"),
          "postgres",
          List.of("protocol"),
          "metrics",
          List.of(),
          "source",
          List.of("protocol", "postgres", "metrics"),
          "sink",
          List.of("protocol", "postgres", "metrics", "scheduler"),
          "embedded",
          List.of("postgres"),
          "cli",
          List.of("protocol", "postgres", "embedded", "source", "sink"));

  /** Each mode's package, and the words that name the mode. */
  private static final Map<String, Pattern> MODES =
      Map.of(
          "debezium",
          Pattern.compile("(?i).*(debezium|stock).*"),
          "speculation",
          Pattern.compile("(?i).*(speculat|earlyCop|streamsInProgress|streamingWorkers|spool).*"),
          "multimaster",
          Pattern.compile(
              "(?i).*(latest_?Wins|multimaster|peer|additive|tombstoneMillis).*|node|isNode"),
          "synchronous",
          Pattern.compile("(?i).*(commitsSynchronously|proposal|blockerMillis).*"));

  private static final JavaClasses CLASSES =
      new ClassFileImporter()
          .withImportOption(new ImportOption.DoNotIncludeTests())
          .importPackages("io.lockstep");

  private static String part(JavaClass type, int index) {
    String[] parts = type.getPackageName().split("\\.", -1);
    return index < parts.length ? parts[index] : "";
  }

  private static String module(JavaClass type) {
    return part(type, 2);
  }

  private static String pack(JavaClass type) {
    return part(type, 3);
  }

  private static Stream<Dependency> ourDependencies() {
    return CLASSES.stream()
        .flatMap(type -> type.getDirectDependenciesFromSelf().stream())
        .filter(each -> each.getTargetClass().getPackageName().startsWith("io.lockstep"));
  }

  /** The plugins' wiring, their settings, and the command line, which reads users' settings. */
  private static boolean choosesModes(JavaClass type) {
    return module(type).equals("cli")
        || module(type).equals("embedded")
        || pack(type).equals("config")
        || (pack(type).isEmpty() && !module(type).equals("protocol"));
  }

  @Test
  void everyPackageHasItsPlace() {
    assertThat(CLASSES.stream().map(type -> module(type) + "." + pack(type)).distinct())
        .containsExactlyInAnyOrderElementsOf(
            PACKAGES.entrySet().stream()
                .flatMap(
                    module -> module.getValue().stream().map(pack -> module.getKey() + "." + pack))
                .toList());
  }

  @Test
  void noPackagesFormACycle() {
    slices().matching("io.lockstep.(**)").should().beFreeOfCycles().check(CLASSES);
  }

  @Test
  void dependenciesLeadDownThroughThePackages() {
    assertThat(
            ourDependencies()
                .filter(
                    each -> {
                      JavaClass from = each.getOriginClass();
                      JavaClass to = each.getTargetClass();
                      List<String> order = PACKAGES.get(module(from));
                      return module(from).equals(module(to))
                          ? order.indexOf(pack(to)) > order.indexOf(pack(from))
                          : !MODULES_USED.get(module(from)).contains(module(to));
                    }))
        .isEmpty();
  }

  @Test
  void theCommandLineUsesOnlyThePluginsConnectorsAndSettings() {
    assertThat(
            ourDependencies()
                .filter(
                    each ->
                        module(each.getOriginClass()).equals("cli")
                            && module(each.getTargetClass()).matches("source|sink")))
        .isNotEmpty()
        .allMatch(
            each ->
                pack(each.getTargetClass()).equals("config")
                    || each.getTargetClass().getSimpleName().endsWith("Connector"));
  }

  @Test
  void aModesClassesAreUsedOnlyByThatModeAndTheWiring() {
    assertThat(
            ourDependencies()
                .filter(
                    each ->
                        MODES.containsKey(pack(each.getTargetClass()))
                            && !choosesModes(each.getOriginClass())))
        .isNotEmpty()
        .allMatch(each -> pack(each.getOriginClass()).equals(pack(each.getTargetClass())));
  }

  @Test
  void noModeIsNamedOutsideItsPackageTheSettingsAndTheWiring() {
    List<String> named = new ArrayList<>();
    for (JavaClass type : CLASSES) {
      // The source's format package uses Debezium as a library, and a server's identity stores its
      // node.name.
      List<String> names = new ArrayList<>(List.of(type.getSimpleName()));
      type.getMembers().forEach(member -> names.add(member.getName()));
      type.getAccessesFromSelf().stream()
          .filter(access -> access.getTargetOwner().getPackageName().startsWith("io.lockstep"))
          .forEach(access -> names.add(access.getName()));
      MODES.forEach(
          (mode, words) -> {
            boolean allowed =
                choosesModes(type)
                    || pack(type).equals(mode)
                    || (mode.equals("multimaster") && pack(type).equals("synchronous"))
                    || (mode.equals("debezium") && type.getPackageName().endsWith("source.format"))
                    || (mode.equals("multimaster")
                        && type.getName()
                            .matches(".*\\.(ServerIdentity|ControlMessageCodec)(\\$.*)?"));
            names.stream()
                .filter(name -> !allowed && words.matcher(name).matches())
                .forEach(name -> named.add(type.getName() + ": " + name));
          });
    }
    assertThat(named).isEmpty();
  }

  @Test
  void theProtocolAndTheSchedulerNeedNoServerThreadOrClock() {
    noClasses()
        .that()
        .resideInAnyPackage("io.lockstep.protocol..", "io.lockstep.scheduler..")
        .should()
        .dependOnClassesThat()
        .resideInAnyPackage("java.sql..", "org.postgresql..", "org.apache.kafka..")
        .orShould()
        .dependOnClassesThat()
        .belongToAnyOf(Thread.class, Executors.class)
        .orShould()
        .callMethod(System.class, "nanoTime")
        .orShould()
        .callMethod(System.class, "currentTimeMillis")
        .check(CLASSES);
  }

  @Test
  void librariesStayWhereTheyBelong() {
    noClasses()
        .that()
        .resideInAPackage("io.lockstep.postgres..")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("org.apache.kafka..")
        .check(CLASSES);
    noClasses()
        .that()
        .resideOutsideOfPackages(
            "io.lockstep.source.config", "io.lockstep.source.format", "io.lockstep.source.debezium")
        .should()
        .dependOnClassesThat()
        .resideInAPackage("io.debezium..")
        .check(CLASSES);
  }

  @Test
  void theSourceIsHandedItsClockAboveTheReplicationConnection() {
    noClasses()
        .that()
        .resideInAPackage("io.lockstep.source.*")
        .and()
        .resideOutsideOfPackages("..time", "..wal")
        .should()
        .callMethod(System.class, "nanoTime")
        .orShould()
        .callMethod(System.class, "currentTimeMillis")
        .check(CLASSES);
  }

  @Test
  void constructorsStartNoThreadAndDoNoIo() {
    assertThat(CLASSES.stream().flatMap(type -> type.getConstructors().stream()))
        .allSatisfy(
            constructor -> {
              assertThat(constructor.getExceptionTypes()).as(constructor.getFullName()).isEmpty();
              assertThat(constructor.getMethodCallsFromSelf())
                  .as(constructor.getFullName())
                  .noneMatch(
                      call ->
                          !call.isDeclaredInLambda()
                              && call.getTarget()
                                  .getFullName()
                                  .matches(
                                      "java\\.(lang|util\\.concurrent)\\..*\\.(start|execute|submit|schedule)\\(.*|.*\\.(Files|Disk|ChildProcess)\\..*"));
            });
  }

  /** Two classes pass on the server's own SQLSTATE with another message or type. */
  @Test
  void noSqlStateIsInvented() {
    assertThat(
            CLASSES.stream()
                .flatMap(type -> type.getConstructorCallsFromSelf().stream())
                .filter(
                    call ->
                        call.getTargetOwner().getName().startsWith("java.sql.")
                            && call.getTarget().getRawParameterTypes().stream()
                                    .filter(type -> type.isEquivalentTo(String.class))
                                    .count()
                                > 1)
                .map(call -> call.getOriginOwner().getSimpleName()))
        .containsOnly("TableCopier", "UndecodableException");
  }
}
