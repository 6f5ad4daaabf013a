import { Logger } from '@aws-lambda-powertools/logger';
import { DynamoDBClient } from '@aws-sdk/client-dynamodb';
import { EventBridgeClient } from '@aws-sdk/client-eventbridge';
import { KMSClient } from '@aws-sdk/client-kms';
import { SQSClient } from '@aws-sdk/client-sqs';
import { CLIENT_SETTINGS } from '../../lib/aws/client-settings.ts';
import { createEventBridgeBus } from '../../lib/aws/eventbridge.ts';
import { createKmsKeys } from '../../lib/aws/kms.ts';
import { emitMetrics } from '../../lib/aws/metrics.ts';
import { createSqsQueue } from '../../lib/aws/sqs.ts';
import { systemClock } from '../../lib/clock.ts';
import { createSealer } from '../../lib/envelope.ts';
import { systemGenerator } from '../../lib/generator.ts';
import type { Services } from '../../lib/ports.ts';
import { createDynamoStore } from '../../lib/store/dynamodb.ts';
import { MINUTE } from '../../lib/time.ts';
import { createDrivers } from './drivers.ts';

export function awsServices(environment: NodeJS.ProcessEnv): Services {
  const setting = (name: string): string => {
    const value = environment[name];
    if (!value) throw new Error(`The environment variable ${name} is not set.`);
    return value;
  };
  const sqs = new SQSClient({ ...CLIENT_SETTINGS, useQueueUrlAsEndpoint: false });
  const installation = setting('CERTFLEET_INSTALLATION');
  return {
    installation,
    tickInterval: MINUTE,
    store: createDynamoStore(new DynamoDBClient(CLIENT_SETTINGS), setting('CERTFLEET_TABLE')),
    queues: {
      scan: createSqsQueue(sqs, setting('CERTFLEET_SCAN_QUEUE')),
      renewal: createSqsQueue(sqs, setting('CERTFLEET_RENEWAL_QUEUE')),
    },
    sealer: createSealer(createKmsKeys(new KMSClient(CLIENT_SETTINGS), setting('CERTFLEET_KEY'))),
    bus: createEventBridgeBus(new EventBridgeClient(CLIENT_SETTINGS), setting('CERTFLEET_BUS')),
    meter: (counts) => emitMetrics(installation, counts),
    drivers: createDrivers(installation),
    generator: systemGenerator,
    clock: systemClock,
    log: new Logger({ serviceName: 'certfleet' }),
  };
}
