/**
 * Reads the records of an unmodified Debezium: their typed values, keys and transaction markers.
 */
@NullMarked
package io.lockstep.sink.debezium;

import org.jspecify.annotations.NullMarked;
