package io.lockstep.protocol.regroup;

import io.lockstep.protocol.Cursor;
import io.lockstep.protocol.Partition;
import java.util.Map;

/** Once the target has reached the cursor, nothing before these offsets is needed again. */
public record Bookmark(Cursor cursor, Map<Partition, Long> offsets) {}
