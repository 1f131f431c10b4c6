/** On a writable node: row versions, version floors, and leaving out what came from a peer. */
@NullMarked
package io.lockstep.source.multimaster;

import org.jspecify.annotations.NullMarked;
