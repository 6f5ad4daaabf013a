import { z } from 'zod';
import { EVENT_TYPES } from '../events.ts';
import { Certificates, Glob, url } from '../fields.ts';

const filters = {
  events: z.array(z.enum(EVENT_TYPES)).min(1).max(50).optional(),
  clusters: z.array(Glob).min(1).max(200).optional(),
};

const SigningSecret = z
  .string()
  .trim()
  .regex(
    /^(?:whsec_)?[A-Za-z0-9+/]{32,128}={0,2}$/,
    'Must be 24 to 96 bytes in base64, with or without whsec_: openssl rand -base64 32',
  );

export const ChannelBody = z
  .discriminatedUnion('type', [
    z.strictObject({ type: z.literal('slack'), url: url().optional(), ...filters }),
    z.strictObject({
      type: z.literal('webhook'),
      url: url(),
      secret: SigningSecret.optional(),
      caBundle: Certificates.optional(),
      ...filters,
    }),
  ])
  .transform((given) => (given.type === 'slack' ? { ...given, url: given.url } : { ...given, secret: given.secret }));
