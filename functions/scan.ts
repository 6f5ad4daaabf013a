import { workerHandler } from './handlers/worker.ts';
import { awsServices } from './wiring/aws.ts';
import { keepHeapSmall } from './wiring/heap.ts';

keepHeapSmall();

export const handler = workerHandler(awsServices(process.env));
