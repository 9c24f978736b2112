// Patterns are the AWS CLI's, but people write those of gitignore, globstar and the shell.

/** A pattern of another dialect, put into ours. */
export interface Translation {
  /** What the pattern does not do as it is written. */
  readonly reasons: string[];
  /** The patterns that do what it evidently means. */
  readonly patterns: string[];
}

interface Dialect {
  readonly reason: string;
  /** Rewrites one occurrence, and gives nothing if there is none. */
  readonly rewrite: (pattern: string) => string[] | undefined;
}

/** Braces and globstars multiply, and nobody would copy a longer list. */
const MOST_PATTERNS = 32;

const GLOBSTAR = '"**/" needs at least one folder';
const BRACES = /\{([^{}]*,[^{}]*)\}/;
/** A comma in a set such as `[,]` is meant literally. */
const COMMA = /,(?![^[]*\])/;

const replacing = (sign: RegExp, replacement: string) => (pattern: string) =>
  sign.test(pattern) ? [pattern.replace(sign, replacement)] : undefined;

/** Lists are taken apart first, since each of their members may be in a dialect too. */
const DIALECTS: Dialect[] = [
  { reason: 'braces are ordinary characters', rewrite: expandBraces },
  { reason: 'a comma does not separate patterns', rewrite: (pattern) => (COMMA.test(pattern) ? pattern.split(COMMA) : undefined) },
  { reason: 'spaces are part of the name', rewrite: (pattern) => (pattern === pattern.trim() ? undefined : [pattern.trim()]) },
  { reason: 'folders are separated by "/"', rewrite: replacing(/\\+/, '/') },
  { reason: 'no name ends in "/"', rewrite: replacing(/\/$/, '/*') },
  { reason: 'no name starts with "/" or "./"', rewrite: replacing(/^(\.?\/)+/, '') },
  { reason: GLOBSTAR, rewrite: expandGlobstar },
];

/** Gives nothing for a pattern that works as it is meant, alone or with the others of its `list`. */
export function translate(pattern: string, list: string[]): Translation | undefined {
  const reasons: string[] = [];
  let patterns = [pattern];
  for (const { reason, rewrite } of DIALECTS) {
    while (patterns.some((each) => rewrite(each))) {
      reasons.push(reason);
      patterns = unique(patterns.flatMap((each) => rewrite(each) ?? [each])).slice(0, MOST_PATTERNS);
    }
  }
  patterns = unique(patterns.filter(Boolean).map(singleStars));
  const isCovered = reasons.every((reason) => reason === GLOBSTAR) && patterns.every((each) => list.map(singleStars).includes(each));
  return reasons.length === 0 || isCovered ? undefined : { reasons: unique(reasons), patterns };
}

function expandBraces(pattern: string): string[] | undefined {
  return BRACES.exec(pattern)?.[1].split(',').map((choice) => pattern.replace(BRACES, () => choice.trim()));
}

function expandGlobstar(pattern: string): string[] | undefined {
  const [, before, after] = /^(|.*?\/)\*\*\/(.*)$/s.exec(pattern) ?? [];
  if (after === undefined) {
    return undefined;
  }
  // A star at the start of the rest crosses folders by itself.
  return after.startsWith('*') ? [before + after] : [before + after, `${before}*/${after}`];
}

function singleStars(pattern: string): string {
  return pattern.replace(/\*+/g, '*');
}

function unique(texts: string[]): string[] {
  return [...new Set(texts)];
}
