import { monitorHandler } from './handlers/monitor.ts';
import { awsServices } from './wiring/aws.ts';

export const handler = monitorHandler(awsServices(process.env));
