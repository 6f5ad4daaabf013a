import { type Command, Option } from 'commander';
import { certificateStatus } from './certificate-status.ts';
import { bulkCommand, clientCommand, duration, selectingCommand } from './command-parts.ts';
import { fleetStatus } from './fleet-status.ts';
import { list } from './list.ts';
import type { Output } from './output.ts';
import { renew } from './renew.ts';

export function addCertificateCommands(program: Command): void {
  clientCommand(program, 'status', 'show the health of the fleet or of one certificate; exits with 1 on trouble')
    .argument('[certificate]', 'CLUSTER/NAMESPACE/SECRET')
    .action((reference: string | undefined, options: Output) =>
      reference === undefined ? fleetStatus(options) : certificateStatus(reference, options),
    );

  selectingCommand(program, 'list', 'list the TLS Secrets of every cluster')
    .addOption(
      new Option('--managed <boolean>', 'only those that certfleet renews, or does not').choices(['true', 'false']),
    )
    .action(list);

  bulkCommand(program, 'renew', 'ask for new certificates now')
    .option('--wait', 'wait until each is in its Secret, or its attempt has failed')
    .option('--timeout <duration>', 'how long to wait in all', duration, '10m')
    .action(renew);
}
