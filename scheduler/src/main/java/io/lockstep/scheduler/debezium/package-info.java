/** Regroups the topics of an unmodified Debezium, which have no stamps. */
@NullMarked
package io.lockstep.scheduler.debezium;

import org.jspecify.annotations.NullMarked;
