// Keys and certificates built by hand: a library would take most of a run's time, and could not be seeded.
import { createECDH, createPrivateKey, type KeyObject, sign } from 'node:crypto';
import type { Random } from './random.ts';

const hex = (text: string): Buffer => Buffer.from(text, 'hex');
const P256 = hex('301306072a8648ce3d020106082a8648ce3d030107');
const ED25519 = hex('300506032b6570');
/** Where the secret number lies in the keys that `newKey` makes. */
const SCALAR = [36, 68] as const;

export interface Signer {
  keyId: Buffer;
  key: KeyObject;
}

/** An Ed25519 signature depends only on what is signed. An ECDSA one would give each run other fingerprints. */
export function newSigner(random: Random): Signer {
  const key = sequence(hex('020100'), ED25519, tag(0x04, tag(0x04, random.bytes(32))));
  return { keyId: random.bytes(20), key: createPrivateKey({ key, format: 'der', type: 'pkcs8' }) };
}

/** A P-256 key, as PKCS #8 PEM. */
export function newKey(random: Random): string {
  const scalar = Buffer.concat([hex('01'), random.bytes(31)]);
  const key = sequence(hex('020101'), tag(0x04, scalar), tag(0xa1, bits(pointOf(scalar))));
  return pem('PRIVATE KEY', sequence(hex('020100'), P256, tag(0x04, key)));
}

/** Worked out from the secret number, so a key cannot pass by carrying another's public half. */
export function publicKeyOf(key: string): Buffer {
  return pointOf(Buffer.from(key.replace(/-----[A-Z ]+-----/g, ''), 'base64').subarray(...SCALAR));
}

export interface Fields {
  serial: Buffer;
  names: string[];
  publicKey: Buffer;
  notBefore: number;
  notAfter: number;
}

export function signCertificate(signer: Signer, { serial, names, publicKey, notBefore, notAfter }: Fields): string {
  const issuer = sequence(tag(0x31, sequence(hex('0603550403'), tag(0x0c, Buffer.from('Simulated CA')))));
  const extensions = sequence(
    sequence(hex('0603551d23'), tag(0x04, sequence(tag(0x80, signer.keyId)))),
    sequence(hex('0603551d11'), tag(0x04, sequence(...names.map((name) => tag(0x82, Buffer.from(name)))))),
  );
  const body = sequence(
    hex('a003020102'),
    tag(0x02, serial),
    ED25519,
    issuer,
    sequence(utcTime(notBefore), utcTime(notAfter)),
    sequence(),
    sequence(P256, bits(publicKey)),
    tag(0xa3, extensions),
  );
  return pem('CERTIFICATE', sequence(body, ED25519, bits(sign(null, body, signer.key))));
}

function pointOf(scalar: Buffer): Buffer {
  const curve = createECDH('prime256v1');
  curve.setPrivateKey(scalar);
  return curve.getPublicKey();
}

function tag(type: number, content: Buffer): Buffer {
  const { length } = content;
  const size = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([type, ...size]), content]);
}

function sequence(...parts: Buffer[]): Buffer {
  return tag(0x30, Buffer.concat(parts));
}

function bits(content: Buffer): Buffer {
  return tag(0x03, Buffer.concat([hex('00'), content]));
}

function utcTime(moment: number): Buffer {
  return tag(0x17, Buffer.from(`${new Date(moment).toISOString().replace(/\D/g, '').slice(2, 14)}Z`));
}

function pem(label: string, der: Buffer): string {
  return `-----BEGIN ${label}-----\n${der.toString('base64').replace(/.{1,64}/g, '$&\n')}-----END ${label}-----\n`;
}
