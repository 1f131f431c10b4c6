package io.lockstep.cli.deploy;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import jakarta.ws.rs.container.ContainerRequestContext;
import jakarta.ws.rs.container.ContainerRequestFilter;
import jakarta.ws.rs.core.Response;
import java.security.MessageDigest;
import java.util.Base64;
import java.util.Map;
import org.apache.kafka.connect.rest.ConnectRestExtension;
import org.apache.kafka.connect.rest.ConnectRestExtensionContext;

/**
 * Makes a worker's REST API ask for one password. {@link LocalConnect} installs this class alone as
 * a plugin, so it uses no other of ours.
 */
public final class RestAuthentication implements ConnectRestExtension, ContainerRequestFilter {
  /** The worker's setting that has {@code user:password}. */
  static final String SETTING = "lockstep.rest.credentials";

  private byte[] expected = new byte[0];

  @Override
  public void configure(Map<String, ?> settings) {
    expected =
        ("Basic "
                + Base64.getEncoder()
                    .encodeToString(
                        requireNonNull(settings.get(SETTING)).toString().getBytes(UTF_8)))
            .getBytes(UTF_8);
  }

  @Override
  public void register(ConnectRestExtensionContext context) {
    context.configurable().register(this);
  }

  @Override
  public void filter(ContainerRequestContext request) {
    String given = request.getHeaderString("Authorization");
    if (given == null || !MessageDigest.isEqual(given.getBytes(UTF_8), expected)) {
      request.abortWith(
          Response.status(Response.Status.UNAUTHORIZED)
              .header("WWW-Authenticate", "Basic realm=\"lockstep\"")
              .entity("Use the URL in the file connect.url of lockstep run's data folder.")
              .build());
    }
  }

  @Override
  public String version() {
    return "1";
  }

  @Override
  public void close() {}
}
