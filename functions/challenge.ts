import { challengeHandler } from './handlers/challenge.ts';
import { awsBasics } from './wiring/aws-basics.ts';

export const handler = challengeHandler(awsBasics(process.env));
