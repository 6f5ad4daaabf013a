import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { adoptToken, isProblem } from '../api.ts';
import { Empty, Failed, Loading } from '../components/states.tsx';
import { links } from '../routes.ts';

/** Takes the token out of the address, and out of the tab's history. */
export function Unlock({ token }: { token: string }): VNode {
  const [error, setError] = useState<Error>();
  useEffect(() => {
    const enter = (): void => location.replace(links.overview);
    // After a wrong token, the overview finds out whether this browser already has the right one.
    adoptToken(token).then(enter, (failure: Error) =>
      isProblem(failure, 'DashboardLocked') ? enter() : setError(failure),
    );
  }, [token]);
  return <main>{error ? <Failed title="Could not open the dashboard" error={error} /> : <Loading />}</main>;
}

export function Locked(): VNode {
  return (
    <main class="locked">
      <img src="/icon.svg" alt="" width="48" height="48" />
      <Empty title="This dashboard is locked">
        Open the link that <code>certfleet ui</code> or <code>certfleet serve</code> gave when it started. Each start
        makes a new one. If you open it in another tab, this page carries on by itself.
      </Empty>
    </main>
  );
}
