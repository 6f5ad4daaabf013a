import { callApi, Problem } from './api-client.ts';

export async function sendToApi(method: string, pathWithQuery: string): Promise<Response> {
  try {
    const { status, body } = await callApi(method, pathWithQuery);
    return Response.json(body, { status });
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return Response.json({ code: error.code, detail: error.message }, { status: error.status });
  }
}
