#!/usr/bin/env node
import { Command, Option } from 'commander';
import { messageOf } from '../lib/failure.ts';
import { STATUSES } from '../lib/records.ts';
import manifest from '../package.json' with { type: 'json' };
import { apply } from './apply.ts';
import { list } from './list.ts';
import { printable } from './output.ts';
import { renew } from './renew.ts';
import { serve } from './serve.ts';
import { status } from './status.ts';

const program = new Command('certfleet')
  .description(manifest.description)
  .version(manifest.version)
  .showHelpAfterError('Add --help for usage.')
  .addHelpText(
    'after',
    '\nEvery command but serve calls the API at CERTFLEET_URL, with the token in CERTFLEET_TOKEN\nor, if there is none, with your AWS credentials.',
  );

function clientCommand(name: string, description: string): Command {
  const output = new Option('-o, --output <format>', 'how to print the result')
    .choices(['text', 'json'])
    .default('text');
  return program.command(name).description(description).addOption(output);
}

program
  .command('serve')
  .description('run the service in this process, on loopback')
  .option('--port <number>', 'the port of the API; 0 picks a free one', '8080')
  .option('--data <folder>', 'where state and keys are kept', '.certfleet')
  .option('--tick <duration>', 'how often to look for work that is due', '60s')
  .action(serve);

clientCommand('apply', 'register or update the issuers and clusters in a file')
  .requiredOption('-f, --file <path>', 'YAML or JSON; - reads standard input')
  .action(apply);

clientCommand('list', 'list the TLS Secrets of every cluster')
  .option('--cluster <name>', 'only in this cluster')
  .option('-n, --namespace <name>', 'only in this namespace')
  .addOption(new Option('--status <status>', 'only with this status').choices(STATUSES))
  .addOption(
    new Option('--managed <boolean>', 'only those that certfleet renews, or does not').choices(['true', 'false']),
  )
  .addOption(new Option('--attention <alarm>', 'only those behind this alarm').choices(['overdue', 'near-expiry']))
  .option('--domain <name>', 'only for this name, or names below it')
  .option('--expires-within <duration>', 'only those that expire this soon, such as 14d')
  .action(list);

clientCommand('status', 'show the health of the fleet, or of one certificate')
  .argument('[certificate]', 'CLUSTER/NAMESPACE/SECRET')
  .action(status);

clientCommand('renew', 'ask for a new certificate now')
  .argument('<certificate>', 'CLUSTER/NAMESPACE/SECRET')
  .option('--wait', 'wait until it is in the Secret, or the attempt has failed')
  .option('--timeout <duration>', 'how long to wait', '10m')
  .action(renew);

// A reader such as `head` may close the pipe early, which is not an error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

try {
  await program.parseAsync();
} catch (error) {
  console.error(`certfleet: ${messageOf(error).split('\n').map(printable).join('\n')}`);
  process.exit(1);
}
