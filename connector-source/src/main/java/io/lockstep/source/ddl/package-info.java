/**
 * {@code schema.capture}: turns the event triggers' log into schema events, in their place among
 * the rows.
 */
@NullMarked
package io.lockstep.source.ddl;

import org.jspecify.annotations.NullMarked;
