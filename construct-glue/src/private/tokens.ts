import { Aws, CfnElement, DefaultTokenResolver, Reference, Stack, Token, Tokenization } from 'aws-cdk-lib';
import type { IResolvable, IResolveContext, IPostProcessor } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';
import { shortHash } from './naming';

/** The longest that CloudFormation's own values get. They are the same in all stacks of one environment. */
const ENVIRONMENT_LENGTHS: Record<string, number> = { 'AWS::AccountId': 12, 'AWS::Partition': 10, 'AWS::Region': 15 };

/** The length of a bucket's or a key's ARN, which is what most other values in our policies are. */
const ARN_LENGTH = 84;
const DISTRIBUTION_ID_LENGTH = 14;

/** The tokens in a text whose value may differ from one update of the stack to the next. */
export function changeableTokens(scope: IConstruct, text: string): string[] {
  const { account, region, stackName } = Stack.of(scope);
  const fixed = [Aws.ACCOUNT_ID, Aws.PARTITION, Aws.REGION, Aws.STACK_NAME, account, region, stackName];
  const rest = fixed.filter((each) => Token.isUnresolved(each)).reduce((left, each) => left.replaceAll(each, ''), text);
  return Tokenization.reverseString(rest).tokens.map((token) => Token.asString(token));
}

/** The literal parts and the tokens of a text, in order. */
export function fragments(text: string): string[] {
  const parts = [Tokenization.reverseString(text).join({ join: (left: unknown, right: unknown) => [left, right].flat() }) as unknown];
  return parts.flat().flatMap((part) => (part === undefined ? [] : [Token.asString(part)]));
}

/** A token's own spelling has braces and brackets, and would mean nothing in a message. */
export function withoutTokens(text: string): string {
  return Token.isUnresolved(text) ? fragments(text).map((part) => (Token.isUnresolved(part) ? '<token>' : part)).join('') : text;
}

/** The constructs that a value refers to. */
export function referencedBy(scope: IConstruct, value: unknown): IConstruct[] {
  const targets: IConstruct[] = [];
  withPlaceholders(scope, value, (reference) => targets.push(reference.target));
  return targets;
}

/**
 * The value with a placeholder text for all that CloudFormation fills in. Equal placeholders stand for equal values, and
 * each is about as long as its value, so the result can be compared, hashed and measured.
 */
export function withPlaceholders<T>(scope: IConstruct, value: T, onReference?: (reference: Reference) => void): T {
  const concat = { join: (left: unknown, right: unknown): unknown => [left, right].map(evaluate).join('') };
  const resolver = new (class extends DefaultTokenResolver {
    public override resolveToken(token: IResolvable, context: IResolveContext, postProcessor: IPostProcessor): unknown {
      if (!Reference.isReference(token)) {
        return super.resolveToken(token, context, postProcessor);
      }
      onReference?.(token);
      return referencePlaceholder(scope, token);
    }
  })(concat);
  return evaluate(Tokenization.resolve(value, { scope, resolver, preparing: true })) as T;
}

/** The stack is part of the name, because two stacks often have a resource of the same logical id. */
function referencePlaceholder(scope: IConstruct, { target, displayName }: Reference): string {
  if (displayName in ENVIRONMENT_LENGTHS) {
    return namedPlaceholder(displayName);
  }
  const stack = Stack.of(target);
  const logicalId: unknown = CfnElement.isCfnElement(target) && stack.resolve(target.logicalId);
  const isDistribution = (target as { cfnResourceType?: string }).cfnResourceType === 'AWS::CloudFront::Distribution';
  const name = [stack === Stack.of(scope) ? '' : stack.node.path, logicalId, displayName];
  return placeholder(name, isDistribution ? DISTRIBUTION_ID_LENGTH : ARN_LENGTH);
}

function namedPlaceholder(name: string): string {
  return placeholder(name, ENVIRONMENT_LENGTHS[name] ?? ARN_LENGTH);
}

function placeholder(identity: unknown, length: number): string {
  return `<${shortHash(identity)}>`.padEnd(length, '_');
}

/** Works out the functions that join and split texts, and gives any other a placeholder. */
function evaluate(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) {
    return value;
  }
  if (Array.isArray(value)) {
    return value.map(evaluate);
  }
  const entries = Object.entries(value).map(([key, inner]): [string, unknown] => [key, evaluate(inner)]);
  const [name, argument] = entries[0] ?? [''];
  if (entries.length !== 1 || !/^(Ref$|Fn::)/.test(name)) {
    return Object.fromEntries(entries);
  }
  const [first, second] = [argument].flat() as [string, unknown];
  if (name === 'Ref') {
    return namedPlaceholder(first);
  }
  if (name === 'Fn::Sub' && second === undefined) {
    return first.replace(/\$\{([^}]+)\}/g, (_, variable: string) => namedPlaceholder(variable));
  }
  if (name === 'Fn::Join' && Array.isArray(second)) {
    return second.join(first);
  }
  if (name === 'Fn::Split' && typeof second === 'string') {
    return second.split(first);
  }
  // A selection is one field of an ARN.
  return placeholder(entries, name === 'Fn::Select' ? ARN_LENGTH / 4 : ARN_LENGTH);
}
