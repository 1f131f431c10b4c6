package io.lockstep.sink.decode;

import com.fasterxml.jackson.core.JsonParser;
import com.fasterxml.jackson.core.JsonToken;
import io.lockstep.protocol.RowEvent;
import io.lockstep.protocol.Stamp;
import java.io.IOException;
import java.util.BitSet;
import org.jspecify.annotations.Nullable;

/** The fast path: reads an envelope's rows from raw JSON, and stops before the rest of it. */
final class JsonEnvelopeParser {

  private JsonEnvelopeParser() {}

  static RowEvent read(Stamp stamp, byte[] json, FieldIndex fields) {
    try (JsonParser parser = RecordValues.JSON_PARSERS.createParser(json)) {
      parser.nextToken();
      @Nullable String[] before = null;
      @Nullable String[] after = null;
      int rowsRead = 0;
      while (rowsRead < 2) {
        String name = parser.nextFieldName();
        if (name == null) {
          break;
        }
        parser.nextToken();
        switch (name) {
          case "before" -> {
            before = row(parser, fields);
            rowsRead++;
          }
          case "after" -> {
            after = row(parser, fields);
            rowsRead++;
          }
          case "payload" -> {}
          default -> parser.skipChildren();
        }
      }
      return EnvelopeParser.event(stamp, before, after);
    } catch (IOException e) {
      throw notJson();
    }
  }

  /** The error for bad JSON. It leaves out the parser's exception, which would quote the row. */
  static IllegalArgumentException notJson() {
    return new IllegalArgumentException("it is not JSON");
  }

  private static @Nullable String @Nullable [] row(JsonParser parser, FieldIndex fields)
      throws IOException {
    if (parser.currentToken() != JsonToken.START_OBJECT) {
      return null;
    }
    @Nullable String[] values = new String[fields.size()];
    int inOrder = 0;
    while (inOrder < values.length && parser.nextFieldName(fields.token(inOrder))) {
      values[inOrder] = value(parser, fields, inOrder);
      inOrder++;
    }
    if (inOrder == values.length) {
      parser.nextToken();
    }
    if (inOrder < values.length || parser.currentToken() == JsonToken.FIELD_NAME) {
      readRest(parser, fields, values, inOrder);
    }
    return values;
  }

  /** Reads the fields from the first that is out of the schema's order. */
  private static void readRest(
      JsonParser parser, FieldIndex fields, @Nullable String[] values, int alreadyRead)
      throws IOException {
    BitSet read = new BitSet();
    read.set(0, alreadyRead);
    for (; parser.currentToken() == JsonToken.FIELD_NAME; parser.nextToken()) {
      int index = fields.indexOf(parser.currentName());
      if (index < 0) {
        parser.nextToken();
        parser.skipChildren();
      } else {
        values[index] = value(parser, fields, index);
        read.set(index);
      }
    }
    if (read.cardinality() < values.length) {
      throw FieldIndex.lacking(fields.name(read.nextClearBit(0)));
    }
  }

  private static @Nullable String value(JsonParser parser, FieldIndex fields, int index)
      throws IOException {
    return switch (parser.nextToken()) {
      case VALUE_STRING, VALUE_NUMBER_INT -> parser.getText();
      case VALUE_NULL -> null;
      case VALUE_TRUE -> "t";
      case VALUE_FALSE -> "f";
      default -> throw FieldIndex.retyped(fields.name(index));
    };
  }
}
