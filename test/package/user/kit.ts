import { testKit } from 'parley-broker/testing';
import { caller, counter, counting, readers } from './app.ts';

async function main(): Promise<void> {
  const kit = await testKit({ services: [caller], handlers: [readers] });
  const conversation = kit.as(caller).conversation(counter, counting, { targetGroup: 'g' });
  await conversation.send('Add', 8);
  await kit.settle();
  console.log(`total ${JSON.parse((await kit.api.getState('Counter', 'g')).state).total}`);
  await kit.close();
}

main();
