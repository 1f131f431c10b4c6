package io.lockstep.cli;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.lockstep.cli.terminal.CommandException;
import io.lockstep.cli.terminal.UserFile;
import io.lockstep.embedded.ConnectClient;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.net.URI;
import java.nio.file.Path;
import java.security.GeneralSecurityException;
import java.security.KeyStore;
import java.security.cert.Certificate;
import java.security.cert.CertificateException;
import java.security.cert.CertificateFactory;
import javax.net.ssl.SSLContext;
import javax.net.ssl.TrustManagerFactory;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** The options for a Connect REST API behind TLS or a token. */
final class ConnectSecurity {
  @CommandLine.Option(
      names = "--connect-ca",
      paramLabel = "FILE",
      defaultValue = "${env:LOCKSTEP_CONNECT_CA}",
      description =
          "The certificates, in PEM, of a private CA that has signed Connect's. Or set LOCKSTEP_CONNECT_CA.")
  @Nullable Path authority;

  @CommandLine.Option(
      names = "--connect-token-file",
      paramLabel = "FILE",
      defaultValue = "${env:LOCKSTEP_CONNECT_TOKEN_FILE}",
      description = "A file with a bearer token for Connect. Or set LOCKSTEP_CONNECT_TOKEN_FILE.")
  @Nullable Path tokenFile;

  ConnectClient client(URI address) {
    if (authority != null && !address.getScheme().equals("https")) {
      throw new CommandException("--connect-ca is for TLS. Write --connect as https://host:port.");
    }
    if (tokenFile != null && address.getUserInfo() != null) {
      throw new CommandException(
          "Connect takes a password or a token, not both. Take the user out of --connect, or remove --connect-token-file.");
    }
    return new ConnectClient(
        address,
        authority == null ? null : trusting(authority),
        tokenFile == null ? "" : token(tokenFile));
  }

  private static String token(Path file) {
    String token =
        UserFile.read("--connect-token-file", file).strip().replaceFirst("(?i)^Bearer +", "");
    if (!token.matches("[!-~]+")) {
      throw new CommandException(
          "--connect-token-file: " + file + " must have the token alone, on one line.");
    }
    return token;
  }

  private static SSLContext trusting(Path file) {
    try {
      KeyStore store = KeyStore.getInstance(KeyStore.getDefaultType());
      store.load(null, null);
      for (Certificate certificate :
          CertificateFactory.getInstance("X.509")
              .generateCertificates(
                  new ByteArrayInputStream(UserFile.read("--connect-ca", file).getBytes(UTF_8)))) {
        store.setCertificateEntry("ca" + store.size(), certificate);
      }
      if (store.size() == 0) {
        throw new CertificateException("it is empty");
      }
      TrustManagerFactory trust =
          TrustManagerFactory.getInstance(TrustManagerFactory.getDefaultAlgorithm());
      trust.init(store);
      SSLContext tls = SSLContext.getInstance("TLS");
      tls.init(null, trust.getTrustManagers(), null);
      return tls;
    } catch (GeneralSecurityException | IOException e) {
      throw new CommandException(
          "--connect-ca: "
              + file
              + " has no certificate in PEM ("
              + e.getMessage()
              + "). Give a file with BEGIN CERTIFICATE.",
          e);
    }
  }
}
