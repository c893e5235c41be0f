import { fullFormats } from 'ajv-formats/dist/formats.js';
import { compareDecimals, toDecimal } from '../decimal.ts';
import { getExactDecimal, hasNumberSource, type ValueLocation } from '../number-source.ts';

type StringTest = (text: string) => boolean;

/** A format constrains values of one JSON type, and accepts all others. */
export type Format = { requirement?: (value: unknown) => string | undefined } & (
  | { type: 'string'; test: StringTest }
  | { type: 'number'; test: (number: number, location: ValueLocation) => boolean }
);

function getAjvTest(name: keyof typeof fullFormats): StringTest {
  const format = fullFormats[name];
  const test = typeof format === 'object' && 'validate' in format ? format.validate : format;
  return test instanceof RegExp ? (text) => test.test(text) : (test as StringTest);
}

const isDate = getAjvTest('date');
const isIpv4 = getAjvTest('ipv4');
const isIpv6 = getAjvTest('ipv6');
const hasValidTimeFields = getAjvTest('time');
const hasUriCharacters = getAjvTest('uri-reference');

const TIME = /^(?:[01]\d|2[0-3]):[0-5]\d:\d\d(?:\.\d+)?(?:z|[+-]\d\d:\d\d)$/i;
const isTime: StringTest = (text) => TIME.test(text) && hasValidTimeFields(text);
const isDateTime: StringTest = (text) =>
  (text[10] === 'T' || text[10] === 't') && isDate(text.slice(0, 10)) && isTime(text.slice(11));

/** ISO 8601, which unlike RFC 3339 may skip a unit and give the last one a fraction, as serializers do. */
const DURATION = /^P(?!$)(?:(?:\d+Y)?(?:\d+M)?(?:\d+D)?(?:T(?=\d)(?:\d+H)?(?:\d+M)?(?:\d+S)?)?|\d+W)$/;
const isDuration: StringTest = (text) => DURATION.test(text.replace(/(?<=\d)[.,]\d+(?=[A-Z]$)/, ''));

const ATOM = "[\\w!#$%&'*+/=?^`{|}~-]+";
const LABEL = '[a-z\\d](?:[a-z\\d-]*[a-z\\d])?';
/** RFC 5321's `Mailbox`. The groups are the tag and the address of an address literal. */
const MAILBOX = new RegExp(
  `^(?:${ATOM}(?:\\.${ATOM})*|"(?:[ !#-[\\]-~]|\\\\[ -~])*")@(?:${LABEL}(?:\\.${LABEL})*|\\[(IPv6:)?([\\da-f:.]+)\\])$`,
  'i',
);

function isEmail(text: string): boolean {
  if (!text.endsWith(']')) return MAILBOX.test(text);
  const [, ipv6Tag, address = ''] = MAILBOX.exec(text) ?? [];
  return ipv6Tag ? isIpv6(address) : isIpv4(address);
}

const SCHEME = /^[a-z][a-z\d+.-]*:/i;
/** ajv's pattern accepts a malformed authority as a path, and a colon in the first segment of a relative path. */
const URI_START =
  /^(?:[a-z][a-z\d+.-]*:|(?![^/?#]*:))(?:\/\/(?:[^/?#@]*@)?(?:\[([^\]]*)\]|[^/?#@:]*)(?::\d*)?(?:[/?#]|$)|(?!\/\/)[^?#[]*(?:[?#]|$))/i;

function isUriReference(text: string): boolean {
  const match = URI_START.exec(text);
  if (!match || text.includes('"') || !hasUriCharacters(text)) return false;
  const [, ipLiteral] = match;
  return ipLiteral === undefined || /^v/i.test(ipLiteral) || isIpv6(ipLiteral);
}

function isBase64(text: string): boolean {
  // MIME encoders break lines.
  const characters = text.replace(/\r?\n/g, '');
  return characters.length % 4 === 0 && /^[A-Za-z\d+/]*={0,2}$/.test(characters);
}

function isRegex(text: string): boolean {
  try {
    new RegExp(text, 'u');
    return true;
  } catch {
    return false;
  }
}

/** The formats that need `@hyperjump/json-schema-formats`, whose Unicode tables are slow to load. */
const USES_FORMAT_LIBRARY = /"format":"(?:hostname|idn-hostname|idn-email|iri|iri-reference|uri-template)"/;
let library: typeof import('./library-formats.ts');

/** Must resolve before a format of the schema whose JSON is `schemaText` is tested. */
export async function loadFormats(schemaText: string): Promise<void> {
  if (USES_FORMAT_LIBRARY.test(schemaText)) library ??= await import('./library-formats.ts');
}

const stringTests: Record<string, StringTest> = {
  date: isDate,
  duration: isDuration,
  email: isEmail,
  ipv4: isIpv4,
  ipv6: isIpv6,
  uri: (text) => SCHEME.test(text) && isUriReference(text),
  'uri-reference': isUriReference,
  uuid: (text) => /^[\da-f]{8}-(?:[\da-f]{4}-){3}[\da-f]{12}$/i.test(text),
  regex: isRegex,
  byte: isBase64,
  hostname: (text) => library.isHostname(text),
  'idn-hostname': (text) => library.isIdn(text),
  'idn-email': (text) => library.isIdnEmail(text),
  iri: (text) => library.isIri(text),
  'iri-reference': (text) => library.isIriReference(text),
  'uri-template': (text) => library.isUriTemplate(text),
  ...Object.fromEntries(
    (
      [
        'json-pointer',
        'json-pointer-uri-fragment',
        'relative-json-pointer',
        'iso-time',
        'iso-date-time',
        'url',
      ] as const
    ).map((name) => [name, getAjvTest(name)]),
  ),
};

/** Returns the format `name`, which has a UTC offset, and `name-local`, which has none. */
function defineTimeFormats(name: string, test: StringTest): [string, Format][] {
  const isLocal: StringTest = (text) => test(`${text}Z`);
  const requirement = (value: unknown) =>
    isLocal(String(value)) ? 'which requires a UTC offset such as "Z" or "+01:00", and the value has none' : undefined;
  return [
    [name, { type: 'string', test, requirement }],
    [`${name}-local`, { type: 'string', test: isLocal }],
  ];
}

function defineIntegerFormat(name: string, minimum: bigint, maximum: bigint): [string, Format] {
  const [exactMinimum, exactMaximum] = [toDecimal(minimum), toDecimal(maximum)];
  const [roundedMinimum, roundedMaximum] = [Number(minimum), Number(maximum)];
  const test = (number: number, location: ValueLocation): boolean => {
    if (!hasNumberSource() && Number.isSafeInteger(number)) return number >= roundedMinimum && number <= roundedMaximum;
    if (!Number.isFinite(number)) return false;
    const exact = getExactDecimal(number, location);
    return (
      exact.exponent >= 0 && compareDecimals(exact, exactMinimum) >= 0 && compareDecimals(exact, exactMaximum) <= 0
    );
  };
  return [name, { type: 'number', test, requirement: () => `which is an integer from ${minimum} to ${maximum}` }];
}

/** The formats that are asserted. Any other is an annotation. */
export const assertedFormats: ReadonlyMap<string, Format> = new Map([
  ...Object.entries(stringTests).map(([name, test]): [string, Format] => [name, { type: 'string', test }]),
  ...defineTimeFormats('time', isTime),
  ...defineTimeFormats('date-time', isDateTime),
  ...[8n, 16n, 32n, 64n, 128n].flatMap((bits) => [
    defineIntegerFormat(`int${bits}`, -(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n),
    defineIntegerFormat(`uint${bits}`, 0n, 2n ** bits - 1n),
  ]),
]);
