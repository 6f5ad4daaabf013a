// Does what Lambda's runtime does: loads the handler once, and calls it for each event. Events come by POST.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';

const [handlerName, timeout] = process.argv.slice(2);
const [file, name] = handlerName.split('.');
const began = performance.now();
const handler = (await import(pathToFileURL(resolve(`${file}.mjs`)).href))[name];
console.log(`Loaded in ${performance.now() - began} ms.`);
// Node writes a CPU profile on exit, but not when a signal kills it.
process.on('SIGTERM', () => process.exit());

const realNow = Date.now;
let skipped = 0;
Date.now = () => realNow() + skipped;

async function invoke(request) {
  skipped = Number(request.headers.skipped);
  const end = Date.now() + Number(timeout) * 1000;
  return handler(await json(request), { awsRequestId: randomUUID(), getRemainingTimeInMillis: () => end - Date.now() });
}

const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
  invoke(request).then(
    (result) => response.end(JSON.stringify(result ?? null)),
    (error) => response.writeHead(500).end(String(error)),
  );
});
server.listen(0, '127.0.0.1', () => console.log(`Node ${process.version} listens on ${server.address().port}.`));
