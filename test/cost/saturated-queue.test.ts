import { expect, test } from 'vitest';
import { ModelledDeployment } from '../../bench/model/deployment.ts';
import { catalogOf, contract, serve, service } from '../../src/index.ts';

const jobs = contract('Jobs', { Job: { sentBy: 'initiator' } });
const client = service('Client', { initiates: [jobs] });
const server = service('Server', { accepts: [jobs] });

test("a sender reads a queue's slots once a second while all 40 are in use", async () => {
  const aws = new ModelledDeployment();
  let runningCount = 0;
  const handler = serve(server, {
    async Job() {
      runningCount++;
      await aws.sleep(25_000);
    },
  });
  await aws.run(async () => {
    await aws.observer.admin.applyCatalog(catalogOf([client, server]));
    await aws.activate('Server', handler, { maxReaders: 40 });
    const sender = aws.connectDirect('sender').as(client);
    const send = () => sender.conversation(server, jobs, { end: true }).send('Job');
    for (let count = 0; count < 40; count++) await send();
    await aws.sleep(5000);
    expect(runningCount).toBe(40);

    let slotReadCount = 0;
    const meterStore = aws.meter.wrapStore.bind(aws.meter);
    aws.meter.wrapStore = (store, component) => {
      const metered = meterStore(store, component);
      const query = (table, partition, range) => {
        if (component === 'counted' && partition === 'M#Server') slotReadCount++;
        return metered.query(table, partition, range);
      };
      return { ...metered, query };
    };
    const countedSender = aws.connectDirect('counted').as(client);
    let sendCount = 0;
    for (const endsAt = aws.now() + 3000; aws.now() < endsAt; sendCount++) {
      await countedSender.conversation(server, jobs, { end: true }).send('Job');
    }
    expect(sendCount).toBeGreaterThan(30);
    expect(slotReadCount).toBeGreaterThan(0);
    expect(slotReadCount).toBeLessThanOrEqual(3);
  });
});
