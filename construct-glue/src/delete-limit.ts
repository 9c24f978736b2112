import { Token, Tokenization } from 'aws-cdk-lib';

/** How many files a release may prune. */
export class DeleteLimit {
  /** At most this many files. */
  public static count(files: number): DeleteLimit {
    return new DeleteLimit(wholeNumber('count', files, Number.MAX_SAFE_INTEGER, 'of 0 or more'));
  }

  /** At most this share of the files at the destination, from 0 to 100. */
  public static percent(percent: number): DeleteLimit {
    return new DeleteLimit(`${wholeNumber('percent', percent, 100, 'from 0 to 100')}%`);
  }

  /** @param value The text of the resource's `MaxDeletes` property, such as `100` or `25%`. */
  private constructor(public readonly value: string) {}
}

function wholeNumber(method: string, value: number, most: number, range: string): string {
  if (!Token.isUnresolved(value) && !(Number.isInteger(value) && value >= 0 && value <= most)) {
    throw new Error(`DeleteLimit.${method} takes a whole number ${range}, not ${value}`);
  }
  return Tokenization.stringifyNumber(value);
}
