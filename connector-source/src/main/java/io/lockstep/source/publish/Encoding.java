package io.lockstep.source.publish;

import java.util.List;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.data.Struct;
import org.jspecify.annotations.Nullable;

/** Puts keys and values in the form that the connector's converter takes. */
interface Encoding {
  /** A table's record key, given the text of its columns. */
  SchemaAndValue key(TableFormat table, List<@Nullable String> values);

  SchemaAndValue envelope(ChangeEvent event);

  SchemaAndValue other(Struct struct);
}
