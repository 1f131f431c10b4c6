/**
 * The sink of a synchronous node: it reads the commit log, answers the node's transactions, and
 * applies the peers'.
 */
@NullMarked
package io.lockstep.sink.synchronous;

import org.jspecify.annotations.NullMarked;
