// `npm run teller -- deposit alice 500` sends a request to the bank, and prints its reply.
import { connect, NoReply } from 'parley-broker';
import { bank, banking, teller } from './services.ts';

const [operation, account, cents] = process.argv.slice(2);
if ((operation !== 'deposit' && operation !== 'withdraw') || !account || !cents) {
  console.error('Usage: npm run teller -- deposit|withdraw ACCOUNT CENTS');
  process.exit(2);
}

const parley = connect({ url: process.env.PARLEY_URL ?? 'http://127.0.0.1:4022' });
const conversation = parley.as(teller).conversation(bank, banking, { targetGroup: account });
const type = operation === 'deposit' ? 'Deposit' : 'Withdraw';

try {
  const reply = await conversation.request(type, { cents: Number(cents) }, { timeout: '10s' });
  console.log(reply.type, reply.body, `in conversation ${conversation.handle}`);
  await conversation.end();
} catch (error) {
  const isPending = error instanceof NoReply && !error.notice;
  const pendingMessage =
    'No reply yet. The bank has the request, so do not send it again. To diagnose: npx parley why Bank';
  console.error(isPending ? pendingMessage : (error as Error).message);
  process.exitCode = 1;
}
