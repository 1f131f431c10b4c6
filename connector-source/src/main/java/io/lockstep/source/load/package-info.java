/** Initial loads and reloads. */
@NullMarked
package io.lockstep.source.load;

import org.jspecify.annotations.NullMarked;
