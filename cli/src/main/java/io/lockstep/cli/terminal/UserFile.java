package io.lockstep.cli.terminal;

import java.io.IOException;
import java.nio.charset.CharacterCodingException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Reads a text file that an option names. */
public final class UserFile {
  private UserFile() {}

  public static String read(String option, Path file) {
    try {
      return Files.readString(file).replaceFirst("^\uFEFF", "");
    } catch (CharacterCodingException e) {
      throw new CommandException(option + ": " + file + " is not in UTF-8. Save it as that.", e);
    } catch (IOException e) {
      throw new CommandException(
          option + ": " + file + " is no file that can be read. Check the path.", e);
    }
  }
}
