import type { VNode } from 'preact';
import type { HistoryView } from '../../lib/api/certificate-views.ts';
import type { Cause } from '../../lib/records.ts';
import { Card } from '../components/card.tsx';
import { Why } from '../components/notice.tsx';
import { Empty } from '../components/states.tsx';
import { Time } from '../components/time.tsx';
import type { Tone } from '../words.ts';
import type { PartProps } from './story.ts';

// A newer service may send a cause or outcome that is not here, which is then shown as it comes.
const CAUSES: Record<string, string> = {
  Requested: 'Requested',
  NoUsablePair: 'The Secret held no usable pair',
  Reverted: 'An older certificate came back',
  Shared: 'A shared certificate was renewed',
  NamesChanged: 'The names changed',
  KeyKindChanged: 'The kind of key changed',
  Expired: 'The certificate had expired',
  RenewalDue: 'Renewal was due',
} satisfies Partial<Record<Cause, string>>;
const TONES: Record<string, Tone> = { renewed: 'good', restored: 'good', failed: 'bad', lost: 'warning' };

export function History({ history }: PartProps): VNode {
  return (
    <Card title="Recent attempts">
      {history.length === 0 ? (
        <Empty title="No attempts yet" />
      ) : (
        <ol class="rows">
          {history.map((attempt) => (
            <Attempt key={attempt.at} attempt={attempt} />
          ))}
        </ol>
      )}
    </Card>
  );
}

function Attempt({ attempt }: { attempt: HistoryView }): VNode {
  const { at, cause, caller, step, outcome, serial, issuer } = attempt;
  return (
    <li class="entry">
      <span class={`badge status ${TONES[outcome] ?? 'quiet'}`}>{outcome}</span>
      <div>
        <div class="spread">
          <span>
            <strong>{CAUSES[cause] ?? cause}</strong>
            {caller && ` by ${caller}`}
            {attempt.reason && <span class="muted"> · stopped at the {step} step</span>}
          </span>
          <Time at={at} full />
        </div>
        <Why {...attempt} />
        {serial && (
          <p class="message">
            Serial <code>{serial}</code>
            {issuer && ` from ${issuer}`}
          </p>
        )}
      </div>
    </li>
  );
}
