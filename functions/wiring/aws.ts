import { Logger } from '@aws-lambda-powertools/logger';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { KMSClient } from '@aws-sdk/client-kms';
import { SQSClient } from '@aws-sdk/client-sqs';
import { createKmsKeys } from '../../lib/aws/kms.ts';
import { createSqsQueue } from '../../lib/aws/sqs.ts';
import { systemClock } from '../../lib/clock.ts';
import { createSealer } from '../../lib/envelope.ts';
import type { Services } from '../../lib/ports.ts';
import { createDynamoStore } from '../../lib/store/dynamodb.ts';
import { MINUTE, SECOND } from '../../lib/time.ts';
import { drivers } from './drivers.ts';

/** Left to itself, the SDK waits for ever. */
const CLIENT_SETTINGS = {
  maxAttempts: 4,
  requestHandler: { connectionTimeout: 2 * SECOND, requestTimeout: 4 * SECOND, throwOnRequestTimeout: true },
};

export function awsServices(environment: NodeJS.ProcessEnv): Services {
  const setting = (name: string): string => {
    const value = environment[name];
    if (!value) throw new Error(`The environment variable ${name} is not set.`);
    return value;
  };
  const sqs = new SQSClient({ ...CLIENT_SETTINGS, useQueueUrlAsEndpoint: false });
  return {
    installation: setting('CERTFLEET_INSTALLATION'),
    tickInterval: MINUTE,
    store: createDynamoStore(new DynamoDBClient(CLIENT_SETTINGS), setting('CERTFLEET_TABLE')),
    queues: {
      scan: createSqsQueue(sqs, setting('CERTFLEET_SCAN_QUEUE')),
      renewal: createSqsQueue(sqs, setting('CERTFLEET_RENEWAL_QUEUE')),
    },
    sealer: createSealer(createKmsKeys(new KMSClient(CLIENT_SETTINGS), setting('CERTFLEET_KEY'))),
    drivers,
    clock: systemClock,
    log: new Logger({ serviceName: 'certfleet' }),
  };
}
