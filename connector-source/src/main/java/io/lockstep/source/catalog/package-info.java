/** The publication, and its tables as the catalog has them. */
@NullMarked
package io.lockstep.source.catalog;

import org.jspecify.annotations.NullMarked;
