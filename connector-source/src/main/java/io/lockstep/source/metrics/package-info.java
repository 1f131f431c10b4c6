/** The source's metrics, under Lockstep's names and under Debezium's. */
@NullMarked
package io.lockstep.source.metrics;

import org.jspecify.annotations.NullMarked;
