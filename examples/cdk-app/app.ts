import { addStacks, createApp } from './stacks.ts';

const app = createApp(process.env.CDK_OUTDIR ?? 'cdk.out');
export const { broker } = addStacks(app, 'Parley');

/** The cloud assembly that `npm run synth`, `npm run deploy` and the CDK CLI all use. */
export const assembly = app.synth();

console.error(
  `Synthesized ${assembly.stacks.map(({ stackName }) => stackName).join(' and ')} in ${assembly.directory}`,
);
