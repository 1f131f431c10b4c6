/** Settles concurrent changes to a row the same way on every node. */
@NullMarked
package io.lockstep.scheduler.multimaster;

import org.jspecify.annotations.NullMarked;
