import { AssumeRoleCommand, type STSClient } from '@aws-sdk/client-sts';

export interface Session {
  accessKeyId: string;
  secretAccessKey: string;
  sessionToken: string | undefined;
  /** A client that is given a source of sessions asks for a new one before this. */
  expiration: Date | undefined;
}

/** The session lasts 15 minutes, the least that STS gives. */
export async function assumeRole(sts: STSClient, roleArn: string, externalId: string): Promise<Session> {
  const { Credentials: assumed } = await sts.send(
    new AssumeRoleCommand({
      RoleArn: roleArn,
      RoleSessionName: 'certfleet',
      ExternalId: externalId,
      DurationSeconds: 900,
    }),
  );
  return {
    accessKeyId: assumed?.AccessKeyId ?? '',
    secretAccessKey: assumed?.SecretAccessKey ?? '',
    sessionToken: assumed?.SessionToken,
    expiration: assumed?.Expiration,
  };
}
