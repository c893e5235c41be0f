import { type App, Stack } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import { Broker } from 'parley-broker/cdk';
import { services } from '../../examples/box-office/services.ts';

export function addTwoAccountBrokers(app: App) {
  const eastStack = new Stack(app, 'East', { env: { account: '111111111111', region: 'us-east-1' } });
  const westStack = new Stack(app, 'West', { env: { account: '222222222222', region: 'eu-west-1' } });

  const east = new Broker(eastStack, 'Broker', {
    name: 'east',
    services,
    peers: {
      west: {
        url: 'https://w1.execute-api.eu-west-1.amazonaws.com',
        role: 'arn:aws:iam::222222222222:role/parley-east',
      },
    },
    routes: { Inventory: ['west'], Settlement: ['west'] },
  });
  const fromWest = new iam.AccountPrincipal('222222222222');
  east.grantPeer('west', new iam.Role(eastStack, 'West', { roleName: 'parley-west', assumedBy: fromWest }));

  const west = new Broker(westStack, 'Broker', {
    name: 'west',
    services,
    peers: {
      east: {
        url: 'https://e1.execute-api.us-east-1.amazonaws.com',
        role: 'arn:aws:iam::111111111111:role/parley-west',
      },
    },
    routes: { BoxOffice: ['east'] },
  });
  const fromEast = new iam.AccountPrincipal('111111111111');
  west.grantPeer('east', new iam.Role(westStack, 'East', { roleName: 'parley-east', assumedBy: fromEast }));

  return { east, west, eastStack, westStack };
}
