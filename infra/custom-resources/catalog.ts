import { hash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CustomResource, Stage, Token } from 'aws-cdk-lib';
import type * as lambda from 'aws-cdk-lib/aws-lambda';
import { Asset } from 'aws-cdk-lib/aws-s3-assets';
import { Construct } from 'constructs';
import * as z from 'zod';
import { catalogOf } from '../../src/catalog/define.ts';
import { retireRoutedServices } from '../../src/catalog/routed.ts';
import type { CatalogProperties } from '../../src/hosts/aws/installer.ts';
import { type CatalogDocument, catalogDocumentSchema } from '../../src/protocol/catalog-document.ts';
import { formatSuggestion, quoteText } from '../../src/protocol/errors.ts';
import { DEFAULT_DUE_SHARDS, MAX_DUE_SHARDS } from '../../src/protocol/limits.ts';
import type { BrokerProps } from '../broker-props.ts';
import { grantActions } from '../grants/permissions.ts';
import { validateInteger, validateResolved } from '../validation.ts';
import { getRevision } from './revision.ts';

/** Merges the catalog-related props of `broker` into one document. */
export function buildCatalogDocument(
  broker: Construct,
  { services, catalog, peers, routes, dueShards, name }: BrokerProps,
): CatalogDocument {
  if (services && catalog)
    throw new Error(`${broker.node.path} has both services and catalog. Set one of them, not both.`);
  if (dueShards !== undefined) {
    validateResolved('dueShards', dueShards);
    validateInteger('dueShards', dueShards, DEFAULT_DUE_SHARDS, MAX_DUE_SHARDS);
  }
  const baseDocument = services ? retireRoutedServices(catalogOf(services), routes) : (catalog ?? {});
  const document = {
    ...baseDocument,
    ...(dueShards !== undefined && { dueShards }),
    ...(peers && { peers: { ...baseDocument.peers, ...peers } }),
    ...(routes && { routes: { ...baseDocument.routes, ...routes } }),
  };
  if (name === undefined && Object.keys(document.peers ?? {}).length > 0) {
    throw new Error(`${broker.node.path} has peers but no name. Set name to the broker's name in its peers' catalogs.`);
  }
  return document;
}

/**
 * Applies the catalog during deployment. The document is an S3 asset, since schemas can exceed the template size limit.
 */
export class DeployedCatalog extends Construct {
  readonly document: CatalogDocument;
  readonly resource: CustomResource;

  constructor(scope: Construct, id: string, document: CatalogDocument, installer: lambda.Function) {
    super(scope, id);
    const { error } = catalogDocumentSchema.safeParse(document);
    if (error) throw new Error(`The catalog of ${scope.node.path} has validation errors:\n${z.prettifyError(error)}`);
    const json = JSON.stringify(document);
    if (Token.isUnresolved(json)) {
      throw new Error(
        `The catalog of ${scope.node.path} contains a token, whose value is known only on deploy. Use broker.activate() for a function, and literals for other values.`,
      );
    }
    this.document = document;

    const asset = new Asset(this, 'Document', { path: this.writeAssetFile(json) });
    grantActions(installer, ['s3:GetObject'], [asset.bucket.arnForObjects(asset.s3ObjectKey)]);
    this.resource = new CustomResource(this, 'Resource', {
      serviceToken: installer.functionArn,
      serviceTimeout: installer.timeout,
      resourceType: 'Custom::ParleyCatalog',
      properties: {
        Bucket: asset.s3BucketName,
        Key: asset.s3ObjectKey,
        Revision: getRevision(this),
      } satisfies CatalogProperties,
    });
  }

  /** Returns the service's own queue, followed by the other queues that its contracts use. */
  getServiceQueues(service: string): [string, ...string[]] {
    const services = new Map(Object.entries(this.document.services ?? {}).filter(([, entry]) => entry));
    const entry = services.get(service);
    if (!entry) {
      throw new Error(
        `The broker's catalog has no service ${quoteText(service)}.${formatSuggestion(service, services.keys())}`,
      );
    }
    const defaultQueue = entry.queue ?? service;
    const contractQueues = new Set(
      entry.contracts?.map((contract) =>
        typeof contract === 'string' ? defaultQueue : (contract.queue ?? defaultQueue),
      ),
    );
    contractQueues.delete(defaultQueue);
    return [defaultQueue, ...contractQueues];
  }

  private writeAssetFile(json: string): string {
    const directory = join((Stage.of(this) as Stage).outdir, 'catalogs');
    const path = join(directory, `${hash('sha256', json)}.json`);
    mkdirSync(directory, { recursive: true });
    writeFileSync(path, json);
    return path;
  }
}
