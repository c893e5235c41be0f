import { handler } from '../../examples/box-office/inventory.ts';
import { runBoxOffice } from '../../examples/box-office/run.ts';
import { inventory, services } from '../../examples/box-office/services.ts';
import { catalogOf } from '../../src/index.ts';
import { ModelledDeployment } from './deployment.ts';

const MAX_RUN_MS = 10 * 60_000;

/** Runs the box office example over HTTP with this Lambda concurrency quota. Throws unless each seat is sold once. */
export function measureBoxOffice(
  quota: number,
  officeCount: number,
  seed?: number,
): Promise<{ durationMs: number; failureCount: number; throttleCount: number }> {
  const aws = new ModelledDeployment(seed);
  let failureCount = 0;
  aws.onEvent = ({ event }) => {
    if (event === 'failed' || event === 'error') failureCount++;
  };
  return aws.run(async () => {
    await aws.observer.admin.applyCatalog(catalogOf(services));
    await aws.activate(inventory.name, handler, { maxReaders: handler.activation?.maxReaders });
    await aws.sleep(60_000);
    aws.lambda.quota = quota;
    aws.sweepEveryMinute();
    aws.scheduler.schedule(MAX_RUN_MS, () =>
      aws.scheduler.fail(new Error('The box office did not finish in 10 minutes.')),
    );
    const startedAt = aws.now();
    await runBoxOffice(aws.connectGateway(), { offices: officeCount, log: () => {} });
    return { durationMs: aws.now() - startedAt, failureCount, throttleCount: aws.lambda.throttleCount };
  });
}
