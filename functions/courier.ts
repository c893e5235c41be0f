import type { Context } from 'aws-lambda';
import { createBroker } from '../src/broker/broker.ts';
import { getInvocationDeadline } from '../src/hosts/aws/deadline.ts';
import { createAwsPorts } from '../src/hosts/aws/ports.ts';
import { readAwsSettings } from '../src/hosts/aws/settings.ts';
import type { ReaderStart } from '../src/ports/invoker.ts';

// CloudFormation cannot put a function's name in its own environment, so the name comes from the Lambda runtime.
const settings = { ...readAwsSettings(), courier: process.env.AWS_LAMBDA_FUNCTION_NAME };
const broker = createBroker(createAwsPorts(settings));

export async function handler(start: ReaderStart, context: Context): Promise<void> {
  await broker.runReader(start, getInvocationDeadline(context));
}
