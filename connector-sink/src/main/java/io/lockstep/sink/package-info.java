/**
 * The sink's entry points and its wiring. Records flow through consume, decode, pipeline and apply.
 */
@NullMarked
package io.lockstep.sink;

import org.jspecify.annotations.NullMarked;
