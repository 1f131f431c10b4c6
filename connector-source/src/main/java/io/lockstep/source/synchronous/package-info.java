/**
 * The source of a synchronous node: it installs the triggers, and forwards their messages to the
 * commit log.
 */
@NullMarked
package io.lockstep.source.synchronous;

import org.jspecify.annotations.NullMarked;
