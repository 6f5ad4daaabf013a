import type { VNode } from 'preact';
import type { Tone } from '../words.ts';

const RING = 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z';

/** Each tone has a shape of its own, so that colour is never the only sign. */
const SHAPES: Record<Tone, string> = {
  good: `${RING}M8 12.5l3 3 5-6`,
  warning: 'M12 3.5 2.5 20h19zM12 10v4M12 17v.01',
  bad: 'M8.3 3h7.4L21 8.3v7.4L15.7 21H8.3L3 15.7V8.3zM12 7.5v5.5M12 16.5v.01',
  busy: 'M20 12a8 8 0 1 1-2.6-5.9L20 8.5M20 3.5v5h-5',
  quiet: `${RING}M12 11v5.5M12 7.5v.01`,
};

export function Icon({ tone }: { tone: Tone }): VNode {
  return (
    <svg class={`icon ${tone}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={SHAPES[tone]} />
    </svg>
  );
}
