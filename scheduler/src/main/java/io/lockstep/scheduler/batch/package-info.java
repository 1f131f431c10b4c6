/** Decides what each connection applies and when. It knows no SQL, threads or clock. */
@NullMarked
package io.lockstep.scheduler.batch;

import org.jspecify.annotations.NullMarked;
