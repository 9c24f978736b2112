// The order in which CloudFormation will create resources, for choices that must not make a dependency cycle.
import { Aspects, CfnResource, FeatureFlags, Stack, Stage } from 'aws-cdk-lib';
import { Construct } from 'constructs';
import type { IConstruct } from 'constructs';
import { referencedBy } from './tokens';

const stepsByStack = new WeakMap<Stack, (() => void)[]>();

/** Runs a step during synthesis, when the app and its aspects have added their resources and dependencies. */
export function whenStackIsComplete(stack: Stack, step: () => void): void {
  const known = stepsByStack.get(stack);
  if (known) {
    known.push(step);
    return;
  }
  const steps = [step];
  stepsByStack.set(stack, steps);
  const run = (): void => steps.splice(0).forEach((each) => each());
  // A construct that an aspect adds to the stack is visited in the next round, after all that were there before.
  const hasRounds = FeatureFlags.of(stack).isEnabled('@aws-cdk/core:aspectStabilization') !== false;
  onVisit(stack, 'BucketDeployerSynthesis', hasRounds ? () => onVisit(stack, 'BucketDeployerLastStep', run) : run);
}

/** An aspect on the stack itself would reach every construct, and there conflict with the priorities of the app's. */
function onVisit(stack: Stack, id: string, action: () => void): void {
  if (!stack.node.tryFindChild(id)) {
    Aspects.of(new Construct(stack, id)).add({ visit: action }, { priority: 0 });
  }
}

/** The stack, then the stacks that it is nested in. */
export function stacksAround(construct: IConstruct): Stack[] {
  const stack = Stack.of(construct);
  return stack.nestedStackParent ? [stack, ...stacksAround(stack.nestedStackParent)] : [stack];
}

export function rootStack(construct: IConstruct): Stack {
  return stacksAround(construct).at(-1) as Stack;
}

/** Whether `later` can be made to wait for `earlier`. */
export function canDependOn(later: IConstruct, earlier: IConstruct): boolean {
  const common = stacksAround(later).find((stack) => stacksAround(earlier).includes(stack));
  if (common) {
    const needed = prerequisites(common, earlier.node.findAll());
    return !later.node.findAll().some((each) => needed.has(each));
  }
  const needs = (stack: Stack): boolean => stack === rootStack(later) || stack.dependencies.some(needs);
  return Stage.of(later) === Stage.of(earlier) && !needs(rootStack(earlier));
}

/** The given resources of `stack`, and all that they wait for there. A nested stack counts with all its resources. */
export function prerequisites(stack: Stack, starts: IConstruct[]): Set<IConstruct> {
  const found = new Set<IConstruct>();
  const visit = (construct: IConstruct): void => {
    const around = CfnResource.isCfnResource(construct) && !found.has(construct) ? stacksAround(construct) : [];
    const depth = around.indexOf(stack);
    if (depth < 0) {
      return;
    }
    found.add(construct);
    const nested = around[depth - 1] as Stack | undefined;
    if (nested?.nestedStackResource) {
      visit(nested.nestedStackResource);
    }
    directPrerequisites(construct as CfnResource).forEach(visit);
  };
  starts.forEach(visit);
  return found;
}

function directPrerequisites(resource: CfnResource): IConstruct[] {
  const declared = [...resource.node.scopes.flatMap((scope) => scope.node.dependencies), ...resource.obtainDependencies()];
  const contents = resource.cfnResourceType === 'AWS::CloudFormation::Stack' ? nestedStacksOf(resource) : [];
  // No public member gives a resource's properties together with their overrides.
  const template = (resource as unknown as { _toCloudFormation(): unknown })._toCloudFormation();
  return [...[...declared, ...contents].flatMap((each) => each.node.findAll()), ...referencedBy(resource, template)];
}

function nestedStacksOf(resource: CfnResource): IConstruct[] {
  return Stack.of(resource).node.findAll().filter((each) => Stack.isStack(each) && each.nestedStackResource === resource);
}
