/** Applies batches, each on its worker's connection, and commits them in order. */
@NullMarked
package io.lockstep.sink.apply;

import org.jspecify.annotations.NullMarked;
