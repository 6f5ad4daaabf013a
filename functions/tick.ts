import { tickHandler } from './handlers/tick.ts';
import { awsServices } from './wiring/aws.ts';

export const handler = tickHandler(awsServices(process.env));
