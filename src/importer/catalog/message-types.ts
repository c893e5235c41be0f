import { isDeepStrictEqual } from 'node:util';
import type { BodyShape } from '../../protocol/catalog-document.ts';
import { formatLocation, ScriptError, type SourceLocation } from '../findings.ts';
import { type BrokerObject, describeObject } from '../server/databases.ts';
import { BUILT_IN_NAME } from './names.ts';
import { splitSchemas } from './schemas.ts';
import type { TranslationContext } from './translation-context.ts';

export interface Validation {
  shape: BodyShape;
  /** Where to report an error in its schema. */
  location: SourceLocation;
}

const MAX_TOTAL_XSD_LENGTH = 64 * 1024 * 1024;
const FORMAT_BY_VALIDATION: Record<string, BodyShape['format']> = {
  EMPTY: 'empty',
  WELL_FORMED_XML: 'xml',
  VALID_XML: 'xml',
};

/** Returns the validation of every message type that is defined or listed in a contract, by its name in the scripts. */
export function translateMessageTypes(
  context: TranslationContext,
  contracts: Iterable<Pick<BrokerObject, 'members'>>,
): Map<string, Validation> {
  const schemas = new Map<BrokerObject, string[] | undefined>();
  const types = new Map<string, Validation>();
  const firstLocations = new Map<string, SourceLocation>();
  let schemaLength = 0;

  for (const type of context.databases.listObjects('message type')) {
    const validation = translateValidation(context, type, schemas);
    schemaLength += [validation.shape.schema ?? []].flat().reduce((sum: number, xsd) => sum + String(xsd).length, 0);
    if (schemaLength > MAX_TOTAL_XSD_LENGTH) {
      const remedy = 'Each type gets a copy of its collection: divide the collection, or import fewer types at a time.';
      throw new ScriptError(
        type.location,
        `The message types up to here have over 64 MiB of XSD between them. ${remedy}`,
      );
    }
    const [previous, previousLocation] = [types.get(type.name), firstLocations.get(type.name)];
    if (!previous || !previousLocation) {
      types.set(type.name, validation);
      firstLocations.set(type.name, type.location);
      continue;
    }
    if (isDeepStrictEqual(validation.shape, previous.shape)) continue;
    const conflict = `The ${describeObject(type)} is validated differently at ${formatLocation(previousLocation)}, and a catalog has one rule for both ends`;
    if (isSubsetShape(validation.shape, previous.shape)) types.set(type.name, validation);
    if (isSubsetShape(validation.shape, previous.shape) || isSubsetShape(previous.shape, validation.shape)) {
      context.findings.addNote(
        type.location,
        `${conflict}. The stricter was kept: loosen it if senders rely on the other.`,
      );
    } else {
      context.findings.addError(type.location, `${conflict}. Make them agree, or import the databases separately.`);
    }
  }

  for (const { members } of contracts) {
    for (const [name, { location }] of members) {
      if (types.has(name)) continue;
      if (name !== BUILT_IN_NAME) context.reportMissing('message type', name, location, 'it accepts any bytes');
      types.set(name, { shape: { format: 'binary' }, location });
    }
  }
  return types;
}

/** Whether `wide` accepts every body that `narrow` accepts. */
function isSubsetShape(narrow: BodyShape, wide: BodyShape): boolean {
  if (wide.format === 'binary') return true;
  return wide.format === narrow.format && wide.schema === undefined && (wide.fragment === true || !narrow.fragment);
}

function translateValidation(
  context: TranslationContext,
  type: BrokerObject,
  schemas: Map<BrokerObject, string[] | undefined>,
): Validation {
  const { value = 'NONE', object, location = type.location } = type.options.get('VALIDATION') ?? {};
  const format = FORMAT_BY_VALIDATION[value] ?? 'binary';
  // SQL Server's `xml` type holds content as well as documents, and `FOR XML` returns it unless `ROOT` is given.
  if (value === 'WELL_FORMED_XML') return { shape: { format, fragment: true }, location };
  if (!object) return { shape: { format }, location };

  const collection = context.resolveReference('schema collection', object, type);
  if (!collection) {
    context.reportMissing('schema collection', object.name, location, 'any well-formed XML is accepted');
    return { shape: { format }, location };
  }
  const xsds = schemas.getOrInsertComputed(collection, () => extractXsds(context, collection));
  return {
    shape: xsds ? { format, schema: xsds.length === 1 ? xsds[0] : xsds } : { format },
    location: collection.location,
  };
}

function extractXsds({ findings }: TranslationContext, collection: BrokerObject): string[] | undefined {
  const texts = [...collection.members.values()];
  const runtimeText = texts.find(({ value }) => value.includes('$(@'));
  if (!runtimeText) return findings.captureError(() => texts.flatMap(splitSchemas));
  findings.addNote(
    runtimeText.location,
    `The ${describeObject(collection)} gets its text when the script runs, so its message types accept any well-formed XML. ` +
      'Put the XSD in their `schema`.',
  );
  return undefined;
}
