import { XmlDocument, type XmlElement, XmlParseError } from 'libxml2-wasm';
import { ScriptError } from '../findings.ts';
import type { Setting } from '../sql/options.ts';
import { requireKnownValue } from '../sql/values.ts';

const XSD_NAMESPACE = 'http://www.w3.org/2001/XMLSchema';
/** Each schema may have its own XML declaration, which may name an encoding that the decoded text no longer has. */
const XML_DECLARATION = /<\?xml\s[^<>]*>/g;

/** The XSDs in the text of one `CREATE` or `ALTER XML SCHEMA COLLECTION`, which may hold several side by side. */
export function splitSchemas({ value, location }: Setting): string[] {
  const text = requireKnownValue(value, location).replace(XML_DECLARATION, (declaration) =>
    declaration.replace(/[^\n]/g, ''),
  );
  let document: XmlDocument;
  try {
    document = XmlDocument.fromString(`<collection>${text}</collection>`);
  } catch (error) {
    if (!(error instanceof XmlParseError)) throw error;
    const [firstError] = error.details;
    throw new ScriptError(
      location,
      `The schema is not well-formed XML, at its line ${firstError?.line}: ${firstError?.message.trim()}`,
    );
  }
  try {
    const schemas = document.root.find('*') as XmlElement[];
    if (
      schemas.length === 0 ||
      schemas.some(({ name, namespaceUri }) => name !== 'schema' || namespaceUri !== XSD_NAMESPACE)
    ) {
      throw new ScriptError(
        location,
        `A schema collection must hold <schema> elements of the namespace ${XSD_NAMESPACE}.`,
      );
    }
    return schemas.map((schema) => schema.toString({ format: false }));
  } finally {
    document.dispose();
  }
}
