// Decides who a client of one service is, from the broker's local login, its users file and LDAP.

import { FEWEST_ITERATIONS } from "../base/scram.ts";
import type { Authenticator } from "./authenticator.ts";
import type { FileUsers } from "./file-users.ts";
import type { LdapUsers } from "./ldap-users.ts";
import { isLocalPassword, LOCAL_IDENTITY, type LocalLogin } from "./local-login.ts";
import { digestAnswer, openMqHash } from "./openmq-digest.ts";
import { createVerifier, isSameSecret, type ScramVerifier } from "./verifier.ts";

export interface AuthenticatorOptions {
  readonly localLogin: LocalLogin;
  readonly fileUsers: FileUsers;
  /** If not, their names are still kept from LDAP, since a name owns subscriptions and is what rules mean. */
  readonly admitsFileUsers: boolean;
  readonly ldapUsers?: LdapUsers | undefined;
}

export function createAuthenticator(options: AuthenticatorOptions): Authenticator {
  const { localLogin, fileUsers, admitsFileUsers, ldapUsers } = options;
  let localVerifier: Promise<ScramVerifier> | undefined;

  return {
    async verifyPassword(name, password, { loopback, host }) {
      if (name === localLogin.user)
        return loopback && isLocalPassword(localLogin, password) ? LOCAL_IDENTITY : undefined;
      if (ldapUsers && !fileUsers.reserves(name)) {
        const identity = await ldapUsers.verifyPassword(name, password, host);
        if (identity && !fileUsers.reserves(identity.name)) return identity;
      }
      // After a no from LDAP this only takes the time that a no from the file does.
      const identity = await fileUsers.verifyPassword(name, password, host);
      return admitsFileUsers ? identity : undefined;
    },

    async findVerifier(name, { loopback }) {
      if (name === localLogin.user && loopback) {
        localVerifier ??= createVerifier(localLogin.password, FEWEST_ITERATIONS);
        return { verifier: await localVerifier, identity: LOCAL_IDENTITY };
      }
      return admitsFileUsers ? fileUsers.findVerifier(name) : { verifier: fileUsers.decoy(name), identity: undefined };
    },

    verifyDigest(name, nonce, answer, { loopback }) {
      const isProved = (hash: string): boolean => isSameSecret(digestAnswer(hash, nonce), answer);
      if (name !== localLogin.user) return admitsFileUsers ? fileUsers.verifyImported(name, isProved) : undefined;
      return loopback && isProved(openMqHash(name, localLogin.password)) ? LOCAL_IDENTITY : undefined;
    },

    findByCertificate: (commonName) => (admitsFileUsers ? fileUsers.findByCertificate(commonName) : undefined),

    allPassScram: () => ldapUsers === undefined && fileUsers.allPassScram(),

    current(identity) {
      if (identity.origin === "file") return fileUsers.find(identity.name, identity.proof!.kind);
      return identity.origin === "ldap" ? ldapUsers?.current(identity.name) : identity;
    },
  };
}
