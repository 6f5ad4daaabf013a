import { notifyHandler } from './handlers/notify.ts';
import { awsServices } from './wiring/aws.ts';

export const handler = notifyHandler(awsServices(process.env));
