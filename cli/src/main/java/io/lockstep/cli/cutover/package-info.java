/** What a cutover copies, stops and starts, beside the stream. */
@NullMarked
package io.lockstep.cli.cutover;

import org.jspecify.annotations.NullMarked;
