import { apiHandler } from './handlers/api.ts';
import { awsServices } from './wiring/aws.ts';

export const handler = apiHandler(awsServices(process.env));
