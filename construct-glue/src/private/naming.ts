import { createHash } from 'node:crypto';
import { Stack } from 'aws-cdk-lib';
import type { IConstruct } from 'constructs';

/** Eight hex digits that stand for a JSON value. */
export function shortHash(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 8);
}

/**
 * The part of a construct's path that logical ids are made of. `node.addr` would not do: it changes with the id of the
 * stack or stage, which leaves logical ids alone, and the function's id must change only when the resource's does.
 */
export function pathInStack(construct: IConstruct): string[] {
  return construct.node.scopes
    .slice(Stack.of(construct).node.scopes.length)
    .map((scope) => scope.node.id)
    .filter((id) => id !== 'Default');
}

/** A logical id that shows a path and ends in a hash. */
export function logicalId(path: string[], hash: string): string {
  return `${path.join('').replace(/[^A-Za-z0-9]/g, '').slice(-200)}${hash}`;
}

/** An id for something that belongs to a construct but is a child of its stack. */
export function idInStack(owner: IConstruct, name: string): string {
  const path = pathInStack(owner);
  return `${path.join('')}${name}${shortHash(path)}`;
}
