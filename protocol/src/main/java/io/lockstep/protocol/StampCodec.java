package io.lockstep.protocol;

import static java.util.stream.Collectors.joining;

import java.util.ArrayList;
import java.util.HexFormat;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * Stamps as text, format 1:
 *
 * <pre>
 * L1.kind.generation.epoch.from.to.xid.micros/schema.op.ordinal[!][;name=value]...
 * </pre>
 *
 * <p>A position is {@code lsn.sequence}, numbers are unsigned hexadecimal, and {@code !} marks a
 * unit's last record. A reader skips the extensions that it does not know; {@code u} lists the
 * unchanged columns, {@code v} is the version, and {@code s} lists the table schemas in a packed
 * record. Every header converter passes this text through as it is, because it starts with a letter
 * and has no bracket or quote.
 *
 * <p>Neighbouring records share their unit, so a codec remembers the last one. One thread owns it.
 */
public final class StampCodec {
  private static final int VERSION = 1;
  private static final Pattern VERSIONED = Pattern.compile("L(\\d{1,9})\\..*");
  private static final RecordType[] OPS = RecordType.values();
  private static final CommitUnit.Kind[] KINDS = CommitUnit.Kind.values();

  private @Nullable CommitUnit unit;
  private String unitText = "";
  private String text = "";
  private int at;

  public String write(Stamp stamp) {
    if (!stamp.unit().equals(unit)) {
      unit = stamp.unit();
      unitText = write(stamp.unit());
    }
    String written =
        unitText
            + Long.toHexString(stamp.schemaId())
            + '.'
            + stamp.op().letter
            + '.'
            + Long.toHexString(stamp.ordinal())
            + (stamp.last() ? "!" : "");
    if (!stamp.version().isEmpty()) {
      written += ";v=" + stamp.version();
    }
    if (!stamp.packedSchemaIds().isEmpty()) {
      written =
          stamp.packedSchemaIds().stream()
              .map(Long::toHexString)
              .collect(joining(".", written + ";s=", ""));
    }
    if (stamp.unchanged().isEmpty()) {
      return written;
    }
    return stamp.unchanged().stream()
        .map(Integer::toHexString)
        .collect(joining(".", written + ";u=", ""));
  }

  private static String write(CommitUnit unit) {
    StringBuilder out =
        new StringBuilder(80).append('L').append(VERSION).append('.').append(unit.kind().letter);
    long[] numbers = {
      unit.generation(),
      unit.epoch(),
      unit.from().lsn(),
      unit.from().sequence(),
      unit.to().lsn(),
      unit.to().sequence(),
      unit.xid(),
      unit.micros()
    };
    for (long number : numbers) {
      out.append('.').append(Long.toHexString(number));
    }
    return out.append('/').toString();
  }

  /** Reads a stamp, or throws an {@link IllegalArgumentException} that says what is wrong. */
  public Stamp read(String header) {
    text = header;
    if (unit == null || !header.startsWith(unitText)) {
      unit = readUnit();
      unitText = header.substring(0, at);
    }
    at = unitText.length();
    long schemaId = number('.');
    RecordType op = op();
    long ordinal = number();
    boolean last = skip("!");
    List<Integer> unchanged = List.of();
    String version = "";
    List<Long> packed = List.of();
    while (at < text.length()) {
      if (skip(";u=")) {
        unchanged = numbers().stream().map(Long::intValue).toList();
      } else if (skip(";s=")) {
        packed = numbers();
      } else {
        expect(';');
        int start = at;
        int next = text.indexOf(';', at);
        at = next < 0 ? text.length() : next;
        version = text.startsWith("v=", start) ? text.substring(start + 2, at) : version;
      }
    }
    return new Stamp(unit, ordinal, last, op, schemaId, unchanged, version, packed);
  }

  private CommitUnit readUnit() {
    at = 0;
    if (!skip("L" + VERSION + ".")) {
      Matcher version = VERSIONED.matcher(text);
      if (version.matches()) {
        throw tooNew("format " + version.group(1) + ", and this release reads format " + VERSION);
      }
      throw malformed();
    }
    CommitUnit.Kind kind = kind();
    long generation = number('.');
    long epoch = number('.');
    StreamPosition from = new StreamPosition(number('.'), number('.'));
    StreamPosition to = new StreamPosition(number('.'), number('.'));
    return new CommitUnit(generation, epoch, kind, from, to, number('.'), number('/'));
  }

  private CommitUnit.Kind kind() {
    char letter = letter();
    for (CommitUnit.Kind kind : KINDS) {
      if (kind.letter == letter) {
        return kind;
      }
    }
    throw unknown("unit kind", letter);
  }

  private RecordType op() {
    char letter = letter();
    for (RecordType op : OPS) {
      if (op.letter == letter) {
        return op;
      }
    }
    throw unknown("record type", letter);
  }

  private char letter() {
    at++;
    expect('.');
    return text.charAt(at - 2);
  }

  private List<Long> numbers() {
    List<Long> numbers = new ArrayList<>();
    do {
      numbers.add(number());
    } while (skip("."));
    return numbers;
  }

  private long number(char terminator) {
    long value = number();
    expect(terminator);
    return value;
  }

  private long number() {
    int start = at;
    long value = 0;
    while (at < text.length() && HexFormat.isHexDigit(text.charAt(at))) {
      value = value << 4 | HexFormat.fromHexDigit(text.charAt(at++));
    }
    if (at == start || at - start > 16) {
      throw malformed();
    }
    return value;
  }

  private void expect(char wanted) {
    if (at >= text.length() || text.charAt(at++) != wanted) {
      throw malformed();
    }
  }

  private boolean skip(String token) {
    boolean found = text.startsWith(token, at);
    if (found) {
      at += token.length();
    }
    return found;
  }

  private static IllegalArgumentException unknown(String what, char letter) {
    return Character.isLetter(letter)
        ? tooNew("the " + what + " '" + letter + "', which this release does not know")
        : malformed();
  }

  private static IllegalArgumentException tooNew(String content) {
    return new IllegalArgumentException(
        "its stamp has " + content + ". Upgrade the sink plugin to the source's release");
  }

  private static IllegalArgumentException malformed() {
    return new IllegalArgumentException(
        "its '"
            + Stamp.HEADER
            + "' header is not a stamp. Give both connectors the same header.converter,"
            + " and remove any transform that rewrites headers");
  }
}
