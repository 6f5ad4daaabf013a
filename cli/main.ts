#!/usr/bin/env node
import { Command, Option } from 'commander';
import { messageOf } from '../lib/failure.ts';
import { STATUSES } from '../lib/records.ts';
import manifest from '../package.json' with { type: 'json' };
import { apply } from './apply.ts';
import type { AddOptions } from './cluster-request.ts';
import { listClusters, removeCluster, scanCluster } from './clusters.ts';
import type { ContextOptions } from './kubeconfig.ts';
import { list } from './list.ts';
import { type Output, printable } from './output.ts';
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

function clientCommand(name: string, description: string, parent = program): Command {
  const output = new Option('-o, --output <format>', 'how to print the result')
    .choices(['text', 'json'])
    .default('text');
  return parent.command(name).description(description).addOption(output);
}

program
  .command('serve')
  .description('run the service in this process, on loopback')
  .option('--port <number>', 'the port of the API; 0 picks a free one', '8080')
  .option('--data <folder>', 'where state and keys are kept', '.certfleet')
  .option('--tick <duration>', 'how often to look for work that is due', '60s')
  .option('--challenge-port <number>', 'answer HTTP-01 challenges on this port; 0 picks a free one')
  .option('--challenge-host <address>', 'the IP address on which to answer them; by default, 127.0.0.1')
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

const clusters = program.command('clusters').description('add, list, scan, rotate and remove clusters');

function clusterCommand(name: string, description: string): Command {
  return clientCommand(name, description, clusters).argument('<name>', "certfleet's name for the cluster");
}

function kubeconfigCommand(name: string, description: string): Command {
  return clusterCommand(name, description)
    .option('--context <name>', 'the context in your kubeconfig; by default, the current one')
    .option('--kubeconfig <path>', 'by default, the files in KUBECONFIG, or ~/.kube/config');
}

function several(text: string, earlier: string[] = []): string[] {
  return [...new Set([...earlier, ...text.split(',').map((part) => part.trim())])];
}

// Add and rotate are loaded when they run, so that the other commands start without the Kubernetes client.
kubeconfigCommand('add', 'give certfleet an account in a cluster, show a dry run, and register the cluster')
  .option('--domain <names>', 'grant this domain and every name below it; repeatable', several)
  .option('--issuer <names>', 'order from this issuer; repeatable, and needless if there is only one', several)
  .addOption(
    new Option('--adopt <which>', 'which Secrets to renew; by default, annotated').choices([
      'annotated',
      'public',
      'all',
    ]),
  )
  .option('-n, --namespace <names>', 'have access to this namespace alone; repeatable', several)
  .addOption(new Option('--read-only', 'only take inventory').conflicts(['domain', 'issuer', 'adopt']))
  .option('--server <url>', "where the service reaches the cluster, if not at the kubeconfig's address")
  .option('--ca-file <path>', "the CA that the service is to trust, if not the kubeconfig's")
  .option('--service-account', 'use a ServiceAccount even on EKS')
  .addOption(
    new Option('--role-arn <arn>', "on EKS, the role to assume in the cluster's account").conflicts('serviceAccount'),
  )
  .option('--print', 'write the manifests to standard output, and change nothing')
  .option('-y, --yes', 'do not ask for confirmation')
  .action(async (name: string, options: AddOptions) => (await import('./cluster-add.ts')).addCluster(name, options));

clientCommand('list', 'list the registered clusters', clusters).action(listClusters);

clusterCommand('scan', 'ask for a scan now').action(scanCluster);

kubeconfigCommand('rotate', "replace a cluster's token, and then revoke the old one").action(
  async (name: string, options: Output & ContextOptions) =>
    (await import('./cluster-rotate.ts')).rotateCluster(name, options),
);

clusterCommand('remove', 'forget a cluster, after listing the certificates that nobody will renew')
  .option('-y, --yes', 'do not ask for confirmation')
  .action(removeCluster);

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
