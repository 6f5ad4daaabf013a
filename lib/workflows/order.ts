import pMap from 'p-map';
import { Failure, isFailure } from '../failure.ts';
import type { PairBytes } from '../pki/contents.ts';
import { canResume, isAbandoned } from '../policy/issuance.ts';
import type { AcmeOrder, CertificateAuthority, Services } from '../ports.ts';
import type { Issuer, Step, Wanted } from '../records.ts';
import { MINUTE } from '../time.ts';
import { countFailedValidations } from './failed-validations.ts';
import type { Lease } from './lease.ts';
import { openKey, sealKey } from './pairs.ts';
import { pacer } from './poll.ts';
import { proofName, publishProof, solverFor } from './proofs.ts';

export interface OrderRun {
  services: Services;
  lineage: Lease<'lineage'>;
  issuer: Issuer;
  ca: CertificateAuthority;
  wanted: Wanted;
  replaces: string | undefined;
  /** Throws unless the CA's limits have room for the order, with or without `replaces`. */
  reserve: (replacing: boolean, resuming?: boolean) => Promise<void>;
  /** Records progress, and throws if the work is no longer ours. */
  reach: (step: Step) => Promise<void>;
  signal: AbortSignal;
}

const CA_PATIENCE = 3 * MINUTE;

/** Takes an order from wherever it stands to a certificate. Run again after any interruption, it carries on. */
export async function runOrder(run: OrderRun): Promise<PairBytes> {
  const { ca, wanted, issuer, signal } = run;
  for (const name of wanted.names) solverFor(issuer, proofName(name));
  let { order, key } = (await resume(run)) ?? (await place(run));
  if (order.status === 'pending') order = await validate(run, order);
  if (order.status === 'ready') {
    await run.reach('finalize');
    await run.lineage.save((value) => ({
      ...value,
      order: value.order && { ...value.order, finalizing: true },
      finalizedAt: run.services.clock.now(),
    }));
    order = await finalize(run, order, key);
  }
  order = await waitWhile(run, order, 'processing');
  if (order.status !== 'valid') throw await explain(run, order);
  return { chain: Buffer.from(await ca.download(order, signal)), key: Buffer.from(key) };
}

async function resume(run: OrderRun): Promise<Placed | undefined> {
  const { services, lineage, issuer, ca, wanted, reserve, signal } = run;
  const stored = lineage.row.value.order;
  if (!stored || !canResume(stored, wanted, issuer.accountUrl, services.clock.now())) return undefined;
  const abandoned = isAbandoned(stored, services.clock.now());
  const order = await ca.getOrder(stored.url, signal).catch((error: unknown) => {
    if (!abandoned) throw error;
  });
  // The worker that placed it did not live to count the failure.
  if (order?.status === 'invalid' && !abandoned) await countFailedValidations(services, issuer, stored.names);
  if (!order || (abandoned ? order.status !== 'valid' : order.status === 'invalid')) return undefined;
  // The CA gave the same order to another Secret with these names, which finalized it with a key of its own.
  if (!stored.finalizing && (order.status === 'processing' || order.status === 'valid')) return undefined;
  // The attempt that failed gave its shares back, and others may have taken them.
  if (order.status === 'pending' || order.status === 'ready') await reserve(true, true);
  return { order, key: await openKey(services, stored.key) };
}

interface Placed {
  order: AcmeOrder;
  key: string;
}

async function place({ services, lineage, issuer, ca, wanted, replaces, reserve, signal }: OrderRun): Promise<Placed> {
  await reserve(true);
  const { names, keyKind } = wanted;
  const key = await services.generator.key(keyKind);
  // Sealing comes first: an order whose key could not be kept would be wasted.
  const sealed = await sealKey(services, key, key);
  const order = await ca.createOrder(names, signal, replaces).catch(async (error: unknown) => {
    // CAs refuse `replaces` in many ways, Pebble even with a 500. It is no reason to go without a certificate.
    if (!replaces || !isFailure(error, 'CaRefused', 'CaUnavailable') || error.notBefore) throw error;
    await reserve(false);
    return ca.createOrder(names, signal);
  });
  const stored = {
    url: order.url,
    accountUrl: issuer.accountUrl,
    placedAt: services.clock.now(),
    names,
    keyKind,
    key: sealed,
  };
  await lineage.save((value) => ({ ...value, order: stored }));
  return { order, key };
}

async function validate(run: OrderRun, order: AcmeOrder): Promise<AcmeOrder> {
  const { services, lineage, issuer, ca, wanted, signal } = run;
  await run.reach('validate');
  const authorizations = await inParallel(order.authorizations, (url) => ca.getAuthorization(url, signal));
  const challenges = authorizations
    .filter(({ status }) => status === 'pending')
    .map(({ name, challenge }) => {
      // The CA's word alone must not make us publish a proof for a name that nobody was granted.
      const asked = wanted.names.some((wantedName) => proofName(wantedName) === proofName(name));
      if (!asked) throw new Failure('CaRefused', `The CA wants proof of ${name}, which is not in the order.`);
      if (!challenge) throw new Failure('NoSolver', `The CA offers no dns-01 challenge for ${name}.`);
      return { ...challenge, proof: { issuer: issuer.name, name: proofName(name), value: challenge.txt } };
    });

  // Recorded before they are made, so that they are removed even if this worker dies.
  const proofs = challenges.map(({ proof }) => proof);
  await lineage.save((value) => ({
    ...value,
    proofs: [...value.proofs.filter((old) => !proofs.some((proof) => proof.value === old.value)), ...proofs],
  }));
  await inParallel(proofs, (proof) => publishProof(services, issuer, proof, signal), proofs.length);
  const unanswered = challenges.filter(({ status }) => status === 'pending');
  await inParallel(unanswered, ({ url }) => ca.answerChallenge(url, signal));
  return waitWhile(run, { ...order, pollAt: undefined }, 'pending');
}

async function finalize({ ca, wanted, signal }: OrderRun, order: AcmeOrder, key: string): Promise<AcmeOrder> {
  try {
    return await ca.finalize(order, wanted.names, key, signal);
  } catch (error) {
    // A worker that woke after its lease may have just finalized it, with this same key.
    const latest = isFailure(error, 'CaRefused') ? await ca.getOrder(order.url, signal) : undefined;
    if (latest?.status === 'processing' || latest?.status === 'valid') return latest;
    throw error;
  }
}

async function waitWhile(
  { services, ca, signal }: OrderRun,
  order: AcmeOrder,
  status: AcmeOrder['status'],
): Promise<AcmeOrder> {
  const wait = pacer(services.clock, CA_PATIENCE, signal);
  let latest = order;
  while (latest.status === status) {
    if (!(await wait(latest.pollAt))) {
      throw new Failure(
        'CaUnavailable',
        `The CA's order is still ${status}. The next attempt resumes it.`,
        latest.pollAt,
        { scope: 'names' },
      );
    }
    latest = (await ca.getOrder(order.url, signal)) ?? { ...order, status: 'invalid', problem: 'it lost the order' };
  }
  return latest;
}

/** Says why an order came to nothing. One that failed validation is counted against its names, once. */
async function explain({ services, lineage, issuer, ca, signal }: OrderRun, order: AcmeOrder): Promise<Failure> {
  const authorizations = await inParallel(order.authorizations, (url) => ca.getAuthorization(url, signal));
  const failed = authorizations.find(({ problem }) => problem);
  if (!failed) {
    return new Failure('CaRefused', `The CA's order is ${order.status}: ${order.problem ?? 'it gave no reason'}`);
  }
  // Those that are still pending may fail yet.
  const unproven = authorizations.filter(({ status }) => status !== 'valid').map(({ name }) => name);
  await countFailedValidations(services, issuer, unproven);
  await lineage.save((value) => ({ ...value, order: undefined }));
  return new Failure('ValidationFailed', `The CA could not validate ${failed.name}: ${failed.problem}`);
}

/** Lets all finish before it throws the first error, so that no record is still being made when the clean-up starts. */
async function inParallel<T, R>(items: T[], work: (item: T) => Promise<R>, concurrency = 8): Promise<R[]> {
  try {
    return await pMap(items, work, { concurrency: Math.max(1, concurrency), stopOnError: false });
  } catch (error) {
    throw (error as AggregateError).errors[0];
  }
}
