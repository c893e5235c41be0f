import { existsSync, globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const SAMPLE = /<!-- from: (\S+) -->\s*```\w*\n(.*?)^```/gms;
const LINK = /\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g;
const REPOSITORY_PATH = /`((?:src|infra|functions|test-support|bench|scripts|localstack|test|examples)\/[\w./-]+)`/g;
/** Its paths are those of the project that it creates. */
const TUTORIAL = join('docs', 'tutorial.md');

const readText = (path: string): string => readFileSync(path, 'utf8');
const readProse = (path: string): string => readText(path).replace(/^```.*?^```/gms, '');
const removeIndentation = (text: string): string => text.replace(/^[ \t]+/gm, '').trim();

function listAnchors(page: string): string[] {
  return Array.from(readProse(page).matchAll(/^#+ (.*)$/gm), ([, heading = '']) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

function* findSampleProblems(page: string): Generator<string> {
  const text = readText(page);
  const samples = Array.from(text.matchAll(SAMPLE));
  const commentCount = text.match(/(?<!`)<!-- from:/g)?.length ?? 0;
  if (samples.length !== commentCount) {
    yield `${page} has ${commentCount} "from" comments, but a code block follows only ${samples.length}.`;
  }
  for (const [, source = '', sample = ''] of samples) {
    if (existsSync(source) && removeIndentation(readText(source)).includes(removeIndentation(sample))) continue;
    yield `${page} has a sample that ${source} does not contain: ${sample.trim().split('\n')[0]}`;
  }
}

function* findReferenceProblems(page: string): Generator<string> {
  const prose = readProse(page);
  for (const [, file, anchor] of prose.matchAll(LINK)) {
    const target = file ? join(dirname(page), file) : page;
    if (!existsSync(target)) yield `${page} links to ${target}, which does not exist.`;
    else if (anchor && !listAnchors(target).includes(anchor))
      yield `${page} links to a missing heading: ${target}#${anchor}`;
  }
  if (page === TUTORIAL) return;
  for (const [, path = ''] of prose.matchAll(REPOSITORY_PATH)) {
    if (!existsSync(path)) yield `${page} names ${path}, which does not exist.`;
  }
}

/** Checks that each sample is an excerpt of its tested file, and that each link and path exists. */
export function findProblems(): string[] {
  const pages = globSync(['*.md', 'docs/*.md', 'bench/*.md', 'test/*/README.md']);
  return pages.flatMap((page) => [...findSampleProblems(page), ...findReferenceProblems(page)]);
}
