/** Turns the records of many partitions back into the source's units, within a byte budget. */
@NullMarked
package io.lockstep.scheduler.regroup;

import org.jspecify.annotations.NullMarked;
