package io.lockstep.sink.debezium;

import java.util.function.Function;

/**
 * Writes one of Debezium's typed values as text that PostgreSQL reads.
 *
 * @param type the name of the built-in type that suits the value best
 */
record TextConverter(String type, Function<Object, String> text) {}
