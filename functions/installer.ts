import { createS3BlobStore } from '../src/adapters/s3/blob-store.ts';
import { createDeployer } from '../src/broker/deploy/deployer.ts';
import { createInstaller } from '../src/hosts/aws/installer.ts';
import { createAwsPorts } from '../src/hosts/aws/ports.ts';

export const handler = createInstaller(createDeployer(createAwsPorts()), (bucket, key) =>
  createS3BlobStore(bucket).get(key),
);
