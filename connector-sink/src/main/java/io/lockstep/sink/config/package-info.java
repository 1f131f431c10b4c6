/** The sink's settings. */
@NullMarked
package io.lockstep.sink.config;

import org.jspecify.annotations.NullMarked;
