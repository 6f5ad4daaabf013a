import { workerHandler } from './handlers/worker.ts';
import { awsServices } from './wiring/aws.ts';

export const handler = workerHandler(awsServices(process.env));
