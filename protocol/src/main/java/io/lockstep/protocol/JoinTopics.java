package io.lockstep.protocol;

/**
 * The topics of a load that is made for one sink, which joins a running stream with it. They are
 * outside {@code <topic.prefix>.}, so the stream's other sinks do not read them.
 *
 * @param name the setting {@link #SETTING} of the loading connector and the sink, or nothing
 */
public record JoinTopics(String stream, String name) {
  public static final String SETTING = "join.name";

  /** The values of the setting. */
  public static final String NAMES = "[\\w-]{0,50}";

  /** What is put before a topic of the stream's. */
  public String prefix() {
    return name.isEmpty() ? "" : "lockstep-join-" + name + ".";
  }

  public boolean has(String topic) {
    return !name.isEmpty() && topic.startsWith(prefix());
  }

  /** A {@code topics.regex} for both the stream's topics and these. */
  public String regex() {
    return ((name.isEmpty() ? "" : "(" + prefix() + ")?") + stream + ".").replace(".", "\\.")
        + ".*";
  }
}
