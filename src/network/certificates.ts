// The certificate that the TLS services present, and the authorities whose clients they know.
// A new one takes the place of the old only once it has proved usable.

import { createPrivateKey, X509Certificate } from "node:crypto";
import { createSecureContext, type SecureContextOptions, TLSSocket } from "node:tls";
import type { Task } from "../base/clock.ts";
import { messageOf, WaybillError } from "../base/errors.ts";
import type { Logger } from "../base/logger.ts";
import { printable, quote } from "../base/text.ts";
import type { FileWatcher } from "../security/file-watcher.ts";
import { readCertificates, readNamedFile, readNamedText, readSecret } from "../security/named-files.ts";

/** Paths, but for the passphrase. There is either `pkcs12` or `certificate`. */
export interface TlsFiles {
  readonly certificate?: string | undefined;
  readonly key?: string | undefined;
  readonly pkcs12?: string | undefined;
  readonly passphrase?: string | undefined;
  readonly passphraseFile?: string | undefined;
  readonly clientAuthority?: string | undefined;
}

const DAY_MS = 86_400_000;
const WARNING_DAYS = 30;

export class Certificates {
  current: SecureContextOptions;
  readonly onRenewed: Task[] = [];
  #expiry: Date;

  /** Throws if the files are unusable. */
  constructor(files: TlsFiles, watcher: FileWatcher, logger: Logger) {
    const paths = [files.certificate, files.key, files.pkcs12, files.passphraseFile, files.clientAuthority];
    watcher.watch(
      paths.filter((path) => path !== undefined),
      () => this.#reload(files, logger),
    );
    const { options, expiry } = load(files);
    this.current = options;
    this.#expiry = expiry;
    // Refusing to start would also stop the services that do not need it.
    this.#warnOfExpiry(logger);
    watcher.every(DAY_MS, () => this.#warnOfExpiry(logger));
  }

  #warnOfExpiry(logger: Logger): void {
    const expiry = this.#expiry;
    const daysLeft = (expiry.getTime() - Date.now()) / DAY_MS;
    if (daysLeft < 0)
      logger.error(
        { event: "certificate.expired", expiry },
        "The certificate has expired, and clients will refuse it. Replace it.",
      );
    else if (daysLeft < WARNING_DAYS)
      logger.warn({ event: "certificate.expiring", expiry }, "The certificate expires soon. Replace it.");
  }

  #reload(files: TlsFiles, logger: Logger): void {
    try {
      const { options, expiry } = load(files);
      if (expiry < new Date()) throw new Error(`The new one expired on ${expiry.toISOString()}. Replace it.`);
      this.current = options;
      this.#expiry = expiry;
      for (const renew of this.onRenewed) renew();
      logger.info({ event: "certificate.reloaded", expiry }, "The new certificate is in use.");
    } catch (error) {
      logger.error({ event: "certificate.invalid" }, `The old certificate stays in use. ${messageOf(error)}`);
    }
  }
}

function load(files: TlsFiles): { options: SecureContextOptions; expiry: Date } {
  const { certificate, key = certificate, pkcs12, clientAuthority } = files;
  const passphrase = readSecret(files.passphrase, files.passphraseFile, "tls.passphrase");
  const own =
    pkcs12 === undefined
      ? { cert: readCertificates(certificate!, "tls.certificate"), key: readNamedText(key!, "tls.key") }
      : { pfx: readNamedFile(pkcs12, "tls.pkcs12") };
  const ca = clientAuthority === undefined ? undefined : readCertificates(clientAuthority, "tls.clientAuthority");
  const options = { ...own, passphrase, ca, minVersion: "TLSv1.2" } as const;
  try {
    // OpenSSL would take a key of another type for that of a second certificate, and fail each handshake later.
    if (
      own.key !== undefined &&
      !new X509Certificate(own.cert).checkPrivateKey(createPrivateKey({ key: own.key, passphrase }))
    ) {
      throw new Error("it does not belong to the certificate");
    }
    const probe = new TLSSocket(undefined as never, { secureContext: createSecureContext(options) });
    const expiry = new Date(probe.getX509Certificate()!.validTo);
    probe.destroy();
    return { options, expiry };
  } catch (cause) {
    const remedy = pkcs12 === undefined ? "Check tls.key, which must be PEM," : "Check tls.pkcs12";
    const message = `Cannot use the key in ${quote(pkcs12 ?? key!)}: ${printable(messageOf(cause))}. ${remedy} and tls.passphrase.`;
    throw new WaybillError("CERTIFICATE_INVALID", message, { cause });
  }
}
