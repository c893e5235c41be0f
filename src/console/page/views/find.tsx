import type { VNode } from 'preact';
import { api } from '../api.ts';
import { Page } from '../components/layout.tsx';
import { links } from '../links.ts';
import { useLive } from '../live.ts';

export function FindView(): VNode {
  const services = useLive('catalog', api.catalog, { intervalMultiplier: 30 }).value?.services ?? {};

  function openConversation(event: SubmitEvent): void {
    event.preventDefault();
    const form = new FormData(event.currentTarget as HTMLFormElement);
    const getFieldValue = (name: string): string => String(form.get(name)).trim();
    location.hash = links.conversation({ service: getFieldValue('service'), conversation: getFieldValue('handle') });
  }

  return (
    <Page title="Find a conversation">
      <form class="card find" onSubmit={openConversation}>
        <label class="field">
          Service
          <input name="service" list="services" required autocomplete="off" />
        </label>
        <datalist id="services">
          {Object.keys(services).map((name) => (
            <option key={name} value={name} />
          ))}
        </datalist>
        <label class="field">
          Its handle for the conversation
          <input name="handle" required autocomplete="off" placeholder="order-1234" />
        </label>
        <button type="submit" class="solid">
          Open
        </button>
      </form>
      <p class="muted">
        Enter either side's handle. Conversations that have something waiting, blocked or set aside are also listed
        under their <a href={links.queues}>queue</a>.
      </p>
    </Page>
  );
}
