import { SAFE_ENVIRONMENT } from '../../bed/environment.ts';

/** A function gets none of our variables. Its access key id is its name, by which the endpoint knows who calls. */
export function environmentOf({ name, Environment }, node, endpoint: string) {
  return {
    ...Object.fromEntries(Object.keys(process.env).map((variable) => [variable, undefined])),
    ...node.env,
    ...SAFE_ENVIRONMENT,
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: name,
    ...Environment.Variables,
  };
}
