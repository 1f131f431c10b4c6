/** With {@code streaming=parallel}: spools transactions in progress, and sends their rows ahead. */
@NullMarked
package io.lockstep.source.speculation;

import org.jspecify.annotations.NullMarked;
