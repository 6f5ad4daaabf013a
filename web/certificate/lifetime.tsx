import type { VNode } from 'preact';
import { Time } from '../components/time.tsx';
import { STATUS_WORDS } from '../words.ts';
import type { PartProps } from './story.ts';

export function Lifetime({ certificate: { notBefore, notAfter, renewAt, status } }: PartProps): VNode | null {
  if (!notBefore || !notAfter) return null;
  const [start, end] = [Date.parse(notBefore), Date.parse(notAfter)];
  const along = (moment: number): string => `${100 * Math.min(1, Math.max(0, (moment - start) / (end - start || 1)))}%`;
  return (
    <section class="card lifetime" aria-label="Lifetime">
      <svg width="100%" height="18" aria-hidden="true">
        <rect class="track" y="5" width="100%" height="8" rx="4" />
        <rect class={`spent ${STATUS_WORDS[status].tone}`} y="5" width={along(Date.now())} height="8" rx="4" />
        {renewAt && <line x1={along(Date.parse(renewAt))} x2={along(Date.parse(renewAt))} y2="18" />}
      </svg>
      <dl class="spread">
        <div>
          <dt>Valid from</dt>
          <dd>
            <Time at={notBefore} />
          </dd>
        </div>
        {renewAt && (
          <div>
            <dt class="marked">Renewal due</dt>
            <dd>
              <Time at={renewAt} />
            </dd>
          </div>
        )}
        <div>
          <dt>Expiry</dt>
          <dd>
            <Time at={notAfter} />
          </dd>
        </div>
      </dl>
    </section>
  );
}
