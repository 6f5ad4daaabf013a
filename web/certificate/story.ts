import type { CertificateView, HistoryView } from '../../lib/api/certificate-views.ts';
import { SECOND } from '../../lib/time.ts';
import { certificatePath, get, type Page, type Place } from '../api.ts';
import { REFRESH, type Resource, useResource } from '../use-resource.ts';

export interface Story {
  certificate: CertificateView;
  history: HistoryView[];
}

/** What each section and action of a certificate's page is given. */
export interface PartProps extends Story {
  reload: () => void;
}

/** A request brings the next attempt forward, so a later time means that the attempt has been made and has failed. */
export function isUnderWay({ status, paused, requestedAt, nextAttemptAt }: CertificateView): boolean {
  const isWaiting = nextAttemptAt !== null && Date.parse(nextAttemptAt) > Date.now();
  return !paused && !isWaiting && (status === 'renewing' || requestedAt !== null);
}

export function useStory(place: Place): Resource<Story> {
  const path = certificatePath(place);
  return useResource<Story>(
    path,
    async (signal) => {
      const [certificate, history] = await Promise.all([
        get<CertificateView>(path, signal),
        get<Page<HistoryView>>(`${path}/history`, signal),
      ]);
      return { certificate, history: history.items };
    },
    (story) => (story && isUnderWay(story.certificate) ? SECOND : REFRESH),
  );
}
