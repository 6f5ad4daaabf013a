import type { ComponentChildren, VNode } from 'preact';
import type { Tone } from '../words.ts';
import { Icon } from './icon.tsx';

interface Props {
  tone: Tone;
  title: string;
  role?: 'alert' | 'status';
  children?: ComponentChildren;
}

export function Notice({ tone, title, role, children }: Props): VNode {
  return (
    <div class={`notice ${tone}`} role={role}>
      <Icon tone={tone} />
      <div>
        <h2>{title}</h2>
        {children}
      </div>
    </div>
  );
}

export function Why({ reason, message, fix }: Partial<Record<'reason' | 'message' | 'fix', string | null>>): VNode {
  return (
    <>
      {message && (
        <p class="message">
          {reason && <code class="reason">{reason}</code>} {message}
        </p>
      )}
      {fix && (
        <p class="fix">
          <strong>Fix</strong> {fix}
        </p>
      )}
    </>
  );
}
