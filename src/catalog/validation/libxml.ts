import instantiate from 'libxml2-wasm/lib/libxml2raw.mjs';

// The package's classes share one WebAssembly instance for the life of the process. An interrupted validation corrupts
// its instance, so this file uses the package's low-level bindings, which can create a new one.

export const XSD_NAMESPACE = 'http://www.w3.org/2001/XMLSchema';
const PARSE_FLAGS = {
  expandEntities: 2,
  noNetwork: 2048,
  ignoreEncoding: 2 ** 21,
  bigLines: 2 ** 22,
  noCatalog: 2 ** 25,
};
const PARSE_OPTIONS = Object.values(PARSE_FLAGS).reduce((flags, flag) => flags | flag);
/** Byte offsets in C's `xmlError`. */
const ERROR_FIELD_OFFSETS = { message: 8, level: 12, file: 16, line: 20, node: 48 };
/** Byte offsets in C's `xmlNode`. */
const NODE_FIELD_OFFSETS = { type: 4, name: 8, children: 12, next: 24 };
const ELEMENT_NODE = 1;
const LEVEL_ERROR = 2;

export class XmlError extends Error {}

export interface XsdFile {
  text: string;
  /** Its name in error messages. */
  label?: string;
}

export interface XsdReference {
  kind: 'import' | 'include' | 'redefine';
  /** The imported namespace, or the empty string. */
  namespace: string;
  location?: string;
  redefinedComponents: string[];
}

export interface XsdOutline {
  /** The target namespace, or the empty string. */
  namespace: string;
  references: XsdReference[];
  /** The kind and name of each top-level definition, such as `complexType Order`. */
  components: Set<string>;
}

export interface Libxml {
  /** Throws `XmlError` unless the file is well-formed. */
  readOutline(file: XsdFile): XsdOutline;
  /** Returns a handle on the compiled XSD, which can refer only to the URIs in `referencedFiles`. Throws `XmlError`. */
  compile(entry: string, referencedFiles: Map<string, XsdFile>): number;
  /** Throws `XmlError` unless the text is well-formed, and valid if there is a schema. */
  validate(text: string, schema?: number): void;
}

export async function startLibxml(): Promise<Libxml> {
  const wasm = await instantiate();
  wasm._xmlInitParser();
  let firstError: string | undefined;

  const onError = wasm.addFunction((_: number, error: number) => {
    const getErrorField = (name: keyof typeof ERROR_FIELD_OFFSETS) =>
      wasm.getValue(error + ERROR_FIELD_OFFSETS[name], 'i32');
    if (firstError !== undefined || getErrorField('level') < LEVEL_ERROR) return;
    const path = getErrorField('node') ? ` at ${takeString(wasm._xmlGetNodePath(getErrorField('node')))}` : '';
    const label = getErrorField('file') ? files.get(wasm.UTF8ToString(getErrorField('file')))?.label : undefined;
    firstError = `${label ? `${label}: ` : ''}line ${getErrorField('line')}${path}: ${wasm.UTF8ToString(getErrorField('message')).trim().replace(/\.$/, '').slice(0, 500)}`;
  }, 'vii');

  // libxml2 reads every external resource through these callbacks, which serve only what `compile` has put in `files`.
  let files = new Map<string, XsdFile>();
  let openBuffers: Buffer[] = [];
  const openInput = (location: number): number => {
    const name = wasm.UTF8ToString(location);
    if (!files.has(name))
      firstError ??= `it refers to ${JSON.stringify(name.slice(0, 140))}, and no file or URL is ever read`;
    return openBuffers.push(Buffer.from(files.get(name)?.text ?? ''));
  };
  const readInput = (handle: number, destination: number, length: number): number => {
    const rest = openBuffers[handle - 1] ?? Buffer.alloc(0);
    openBuffers[handle - 1] = rest.subarray(length);
    return rest.copy(wasm.HEAPU8, destination, 0, length);
  };
  wasm._xmlRegisterInputCallbacks(
    wasm.addFunction(() => 1, 'ii'),
    wasm.addFunction(openInput, 'ii'),
    wasm.addFunction(readInput, 'iiii'),
    wasm.addFunction(() => 0, 'ii'),
  );

  function takeString(pointer: number): string {
    const text = wasm.UTF8ToString(pointer);
    wasm._free(pointer);
    return text;
  }

  function withString<Result>(text: string, use: (pointer: number, length: number) => Result): Result {
    const bytes = Buffer.from(`${text}\0`);
    const pointer = wasm._malloc(bytes.length);
    wasm.HEAPU8.set(bytes, pointer);
    const result = use(pointer, bytes.length - 1);
    wasm._free(pointer);
    return result;
  }

  function withDocument<Result>(text: string, errorPrefix: string, use: (document: number) => Result): Result {
    [firstError, openBuffers] = [undefined, []];
    const parser = wasm._xmlNewParserCtxt();
    wasm._xmlCtxtSetErrorHandler(parser, onError, 0);
    const document = withString(text, (pointer, length) =>
      wasm._xmlCtxtReadMemory(parser, pointer, length, 0, 0, PARSE_OPTIONS),
    );
    wasm._xmlFreeParserCtxt(parser);
    try {
      if (!document || firstError) throw new XmlError(`${errorPrefix}: ${appendRootHint(firstError ?? 'it is empty')}`);
      return use(document);
    } finally {
      if (document) wasm._xmlFreeDoc(document);
    }
  }

  function getAttribute(element: number, name: string): string | undefined {
    const attribute = withString(name, (pointer) => wasm._xmlHasNsProp(element, pointer, 0));
    return attribute ? takeString(wasm._xmlNodeGetContent(attribute)) : undefined;
  }

  const getNodeField = (node: number, name: keyof typeof NODE_FIELD_OFFSETS) =>
    wasm.getValue(node + NODE_FIELD_OFFSETS[name], 'i32');
  const getLocalName = (element: number) => wasm.UTF8ToString(getNodeField(element, 'name'));

  function getChildElements(parent: number): number[] {
    const elements: number[] = [];
    for (let node = getNodeField(parent, 'children'); node; node = getNodeField(node, 'next')) {
      if (getNodeField(node, 'type') === ELEMENT_NODE) elements.push(node);
    }
    return elements;
  }

  function getComponents(parent: number): string[] {
    return getChildElements(parent).flatMap((element) => {
      const name = getAttribute(element, 'name');
      return name === undefined ? [] : `${getLocalName(element)} ${name}`;
    });
  }

  function getReferences(root: number): XsdReference[] {
    return getChildElements(root).flatMap((element) => {
      const kind = getLocalName(element);
      if (kind !== 'import' && kind !== 'include' && kind !== 'redefine') return [];
      const namespace = getAttribute(element, 'namespace') ?? '';
      const location = getAttribute(element, 'schemaLocation')?.trim();
      return { kind, namespace, location, redefinedComponents: getComponents(element) };
    });
  }

  return {
    readOutline({ label, text }) {
      return withDocument(text, `the XSD is not well-formed XML: ${label}`, (document) => {
        const root = wasm._xmlDocGetRootElement(document);
        const references = getReferences(root);
        const components = [
          ...getComponents(root),
          ...references.flatMap((reference) => reference.redefinedComponents),
        ];
        return { namespace: getAttribute(root, 'targetNamespace') ?? '', references, components: new Set(components) };
      });
    },
    compile(entry, referencedFiles) {
      return withDocument(entry, 'the XSD is not well-formed XML', (document) => {
        const parser = wasm._xmlSchemaNewDocParserCtxt(document);
        wasm._xmlSchemaSetParserStructuredErrors(parser, onError, 0);
        files = referencedFiles;
        const schema = wasm._xmlSchemaParse(parser);
        files = new Map();
        wasm._xmlSchemaFreeParserCtxt(parser);
        if (!schema || firstError) throw new XmlError(`the XSD cannot be used: ${firstError}`);
        return schema;
      });
    },
    validate(text, schema) {
      withDocument(text, 'is not acceptable XML', (document) => {
        if (schema === undefined) return;
        const validator = wasm._xmlSchemaNewValidCtxt(schema);
        wasm._xmlSchemaSetValidStructuredErrors(validator, onError, 0);
        const resultCode = wasm._xmlSchemaValidateDoc(validator, document);
        wasm._xmlSchemaFreeValidCtxt(validator);
        if (resultCode !== 0) throw new XmlError(`violates its XSD: ${firstError ?? 'it could not be validated'}`);
      });
    },
  };
}

function appendRootHint(message: string): string {
  if (!message.endsWith('Extra content at the end of the document')) return message;
  return `${message}, which must have one root element unless its message type has \`fragment: true\``;
}
