import { Fn, Token } from 'aws-cdk-lib';
import type * as s3 from 'aws-cdk-lib/aws-s3';
import type * as s3deploy from 'aws-cdk-lib/aws-s3-deployment';
import { literalPattern } from './private/destination';
import { fragments } from './private/tokens';

/** CloudFormation cannot look at the end of a text, but it can split the text at a mark that was put there. */
const END = '<end of prefix>';

/** Sources that are folders in S3. Their objects are copied inside S3, and never zipped. */
export class FolderSource {
  /**
   * Every object under a prefix, named by the rest of its key. The stack deploys it again only when a property changes.
   *
   * @param bucket The bucket that holds the folder.
   * @param prefix The folder, with or without a last slash. Without it the source is the whole bucket.
   */
  public static bucket(bucket: s3.IBucket, prefix: string = ''): s3deploy.ISource {
    return {
      bind: (scope, context) => {
        if (!context) {
          throw new Error(`${scope.node.path}: FolderSource.bucket needs the context that a deployment gives its sources`);
        }
        const key = withLastSlash(prefix);
        bucket.grantRead(context.handlerRole, `${literalPattern(knownStart(Token.isUnresolved(prefix) ? prefix : key))}*`);
        return { bucket, zipObjectKey: key };
      },
    };
  }

  private constructor() {}
}

/** The handler takes a key that ends in a slash for a folder, and a lone slash for the whole bucket. */
function withLastSlash(prefix: string): string {
  if (Token.isUnresolved(fragments(prefix).at(-1))) {
    return `${Fn.select(0, Fn.split(END, Fn.select(0, Fn.split(`/${END}`, `${prefix}${END}`))))}/`;
  }
  return prefix.endsWith('/') ? prefix : `${prefix}/`;
}

/** The right stops short of a token, so that it still covers the previous folder when the token's value changes. */
function knownStart(prefix: string): string {
  const [start] = fragments(prefix);
  return Token.isUnresolved(start) || start === '/' ? '' : start;
}
