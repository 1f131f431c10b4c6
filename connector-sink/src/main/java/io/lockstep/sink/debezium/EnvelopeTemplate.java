package io.lockstep.sink.debezium;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/**
 * The JSON that follows an envelope's rows, with gaps for its numbers. It is most of the envelope,
 * and differs from one to the next only in those, so matching it saves parsing it.
 */
final class EnvelopeTemplate {
  /** A name, whose digits must stay as they are; or a number. */
  private static final Pattern NAME_OR_NUMBER =
      Pattern.compile("\"(?:name|schema|table)\":\"(?:[^\"\\\\]|\\\\.)*+\"|(\\d+)");

  /** What comes before the xid, the previous commit, the LSN and the order. */
  private static final List<String> LEADS =
      List.of("\"txId\":", "\"sequence\":\"[\\\"", "\"lsn\":", "\"total_order\":");

  private final EnvelopeMetadata model;
  private final byte[][] texts;

  /**
   * For each gap, the index in {@code LEADS} of the text before it, or that list's size if none.
   */
  private final int[] roles;

  /** The template of the JSON from an offset on, which has that metadata. */
  EnvelopeTemplate(byte[] json, int from, EnvelopeMetadata model) {
    this.model = model;
    String tail = new String(json, from, json.length - from, ISO_8859_1);
    List<String> parts = new ArrayList<>();
    int at = 0;
    for (Matcher found = NAME_OR_NUMBER.matcher(tail); found.find(); ) {
      if (found.group(1) != null) {
        parts.add(tail.substring(at, found.start()));
        at = found.end();
      }
    }
    roles =
        parts.stream()
            .mapToInt(part -> (int) LEADS.stream().takeWhile(lead -> !part.endsWith(lead)).count())
            .toArray();
    parts.add(tail.substring(at));
    texts = parts.stream().map(part -> part.getBytes(ISO_8859_1)).toArray(byte[][]::new);
  }

  /**
   * The metadata of the JSON from an offset on, or null if that differs in more than its numbers.
   */
  @Nullable EnvelopeMetadata match(byte[] json, int from) {
    long[] numbers = new long[LEADS.size() + 1];
    int at = from;
    for (int i = 0; i < texts.length; i++) {
      int end = at + texts[i].length;
      if (end > json.length || !Arrays.equals(json, at, end, texts[i], 0, texts[i].length)) {
        return null;
      }
      long number = 0;
      for (at = end; at < json.length && json[at] >= '0' && json[at] <= '9'; at++) {
        number = number * 10 + json[at] - '0';
      }
      if (i < roles.length) {
        numbers[roles[i]] = number;
      }
    }
    return at < json.length
        ? null
        : new EnvelopeMetadata(
            model.stream(),
            model.table(),
            model.op(),
            model.snapshot(),
            numbers[0],
            numbers[1],
            numbers[2],
            numbers[3]);
  }
}
