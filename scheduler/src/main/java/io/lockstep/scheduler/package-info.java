/** Decides what each connection applies and when. It knows no SQL, threads or clock. */
@NullMarked
package io.lockstep.scheduler;

import org.jspecify.annotations.NullMarked;
