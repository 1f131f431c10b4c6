/**
 * The decisions of a synchronous node: which rounds the log has, when to claim one, and whom to
 * refuse.
 */
@NullMarked
package io.lockstep.scheduler.synchronous;

import org.jspecify.annotations.NullMarked;
