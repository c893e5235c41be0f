import { createGatewayHandler } from '../src/hosts/aws/gateway.ts';

export const handler = createGatewayHandler('receive');
