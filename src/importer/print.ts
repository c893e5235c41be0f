import { Document, Scalar, visit } from 'yaml';
import type { CatalogDocument } from '../protocol/catalog-document.ts';
import { escapeControlCharacters } from '../util/terminal.ts';
import type { Rename } from './catalog/translation-context.ts';
import { type Finding, formatLocation } from './findings.ts';
import type { ImportResult } from './import-scripts.ts';

// The escapes that `escapeControlCharacters` writes are valid in JSON and in YAML's double quotes, so no value changes.

export function toJson(catalog: CatalogDocument): string {
  return `${escapeControlCharacters(JSON.stringify(catalog, undefined, 2))}\n`;
}

export function toYaml(catalog: CatalogDocument): string {
  const document = new Document(catalog, { aliasDuplicateObjects: false, compat: 'yaml-1.1' });
  const serialize = (): string => document.toString({ lineWidth: 0, blockQuote: 'literal' });
  const yaml = serialize();
  if (escapeControlCharacters(yaml) === yaml) return yaml;

  visit(document, {
    Scalar(_, node) {
      const text = String(node.value);
      if (escapeControlCharacters(text) !== text) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return escapeControlCharacters(serialize());
}

function formatRename({ kind, from, qualifier, to }: Rename): string {
  return `${kind} ${JSON.stringify(from)}${qualifier ? ` in ${qualifier}` : ''} -> ${to}`;
}

/** Formats the report for standard error. Each finding is one `file:line: message` line, which editors can jump to. */
export function formatReport({ renames, notes, errors }: ImportResult): string {
  const formatFinding = (finding: Finding): string => `${formatLocation(finding)}: ${finding.message}`;
  const sections: [heading: string, lines: string[]][] = [
    ['Renamed', renames.map(formatRename)],
    ['Not converted', notes.map(formatFinding)],
    ['Nothing was imported, because of', errors.map(formatFinding)],
  ];
  return sections
    .filter(([, lines]) => lines.length > 0)
    .map(([heading, lines]) => `${heading}:\n${lines.map((line) => `  ${line.replaceAll('\n', ' ')}\n`).join('')}`)
    .map(escapeControlCharacters)
    .join('\n');
}
