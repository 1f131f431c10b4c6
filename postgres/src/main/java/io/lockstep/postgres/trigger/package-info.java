/**
 * The event triggers that {@code schema.capture} installs on a source, and the log that they write.
 */
@NullMarked
package io.lockstep.postgres.trigger;

import org.jspecify.annotations.NullMarked;
