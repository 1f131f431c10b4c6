/**
 * {@code topic.format=debezium}: the records that stock Debezium would write, made with its own
 * schema builders and converters.
 */
@NullMarked
package io.lockstep.source.debezium;

import org.jspecify.annotations.NullMarked;
