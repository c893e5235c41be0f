import { App, Stack } from 'aws-cdk-lib';
import { expect, test } from 'vitest';
import { getRevision } from '../../infra/custom-resources/revision.ts';

test('each value of the context key parley:reinstall gives another revision', () => {
  const contexts = [{}, { 'parley:reinstall': 'first' }, { 'parley:reinstall': 'second' }];
  expect(contexts.map((context) => getRevision(new Stack(new App({ context }))))).toEqual([
    '1:',
    '1:first',
    '1:second',
  ]);
});
