package io.lockstep.source.format;

import io.lockstep.protocol.Row;
import org.apache.kafka.connect.data.SchemaAndValue;

/** Puts keys and values in the form that the connector's converter takes. */
interface Encoding {
  /** A table's record key, given the text of its columns. */
  SchemaAndValue key(TableFormat table, Row values);

  SchemaAndValue envelope(Envelope event);
}
