import { SECOND } from '../time.ts';

/** For every AWS client. Left to itself, the SDK waits for ever. */
export const CLIENT_SETTINGS = {
  maxAttempts: 4,
  requestHandler: { connectionTimeout: 2 * SECOND, requestTimeout: 4 * SECOND, throwOnRequestTimeout: true },
};
