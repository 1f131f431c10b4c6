package io.lockstep.source.schema;

import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;

/** How far the schema events that were sent describe the source. The source offset stores it. */
public enum SchemaSync {
  /** The schema is not captured. */
  OFF,
  /** They describe it. */
  FOLLOWED,
  /**
   * They go on, but a reload must complete them: a table that cannot be suspended lacks rows, or
   * owners may have changed.
   */
  INCOMPLETE,
  /** One is missing, so none is sent until a reload has sent every definition. */
  GAP,
  /** A gap after pg_upgrade, which has changed most objects' OIDs. */
  UPGRADED;

  public boolean isGap() {
    return this == GAP || this == UPGRADED;
  }

  /** Whether a reload is needed, even if it has no table. */
  boolean isDue() {
    return this == INCOMPLETE || isGap();
  }

  private String word() {
    return name().toLowerCase(Locale.ROOT);
  }

  String write() {
    return this == OFF ? "" : "!" + word();
  }

  static SchemaSync read(List<String> words, boolean captured) {
    return !captured
        ? OFF
        : Stream.of(FOLLOWED, INCOMPLETE, UPGRADED)
            .filter(sync -> words.contains(sync.word()))
            .findAny()
            .orElse(GAP);
  }
}
