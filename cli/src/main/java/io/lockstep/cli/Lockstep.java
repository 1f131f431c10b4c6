package io.lockstep.cli;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.jr.ob.JSON;
import io.lockstep.postgres.jdbc.ConnectionInfo;
import java.util.Map;
import picocli.CommandLine;

/** The command's entry point. It exits with 0 for yes, 1 for no and 2 for an error. */
@CommandLine.Command(
    name = "lockstep",
    description =
        "Copies a PostgreSQL database through Kafka: in parallel, in commit order, exactly once.",
    mixinStandardHelpOptions = true,
    scope = CommandLine.ScopeType.INHERIT,
    version = "lockstep 0.1.0",
    subcommands = {
      DemoCommand.class,
      RunCommand.class,
      CheckCommand.class,
      DeployCommand.class,
      StatusCommand.class,
      VerifyCommand.class,
      ReloadCommand.class,
      SkipCommand.class,
      RestartCommand.class,
      AdoptCommand.class,
      CutoverCommand.class,
      RemoveCommand.class
    })
public final class Lockstep {
  static final int YES = 0;
  static final int NO = 1;
  static final int ERROR = 2;

  private Lockstep() {}

  public static void main(String[] arguments) {
    System.exit(
        new CommandLine(new Lockstep())
            .registerConverter(ConnectionInfo.class, DatabaseUrls::parse)
            .setCaseInsensitiveEnumValuesAllowed(true)
            .setExpandAtFiles(false)
            .setExecutionExceptionHandler(
                (error, command, parsed) -> {
                  String message = requireNonNullElse(error.getMessage(), error.toString());
                  command.getErr().println("lockstep: " + message);
                  if (command.getParseResult().hasMatchedOption("--json")) {
                    command.getOut().println(JSON.std.asString(Map.of("error", message)));
                  }
                  return ERROR;
                })
            .execute(arguments));
  }
}
