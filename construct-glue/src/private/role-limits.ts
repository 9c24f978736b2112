// IAM's limits on a role would otherwise show only in a failed deployment.
import { Annotations, Stack } from 'aws-cdk-lib';
import type { CfnResource } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import { rootStack } from './order';
import { withPlaceholders } from './tokens';

const INLINE_LENGTH = 10_240;
const MANAGED_POLICIES = 10;

interface Attachment {
  /** An update may hold the policy and its successor at once. */
  readonly replaced: boolean;
  readonly isProviderGrant?: boolean;
}

type Policy = Attachment & { readonly resource: CfnResource };

const policiesByRole = new WeakMap<iam.IRole, Policy[]>();

/** Counts a policy towards its role's limits, and warns at synthesis where the role may outgrow them. */
export function watchLimits(role: iam.IRole, resource: CfnResource, attachment: Attachment): void {
  const policies = policiesByRole.get(role) ?? [];
  policiesByRole.set(role, policies);
  if (policies.push({ resource, ...attachment }) === 1) {
    Stack.of(resource).node.addValidation({
      validate: () => {
        const remaining = policies.filter((each) => isInTree(each.resource));
        warnIfCrowded(role, remaining);
        warnIfSharedUnseen(role, remaining);
        return [];
      },
    });
  }
}

function isInTree(resource: CfnResource): boolean {
  return resource.node.scopes.every((each) => !each.node.scope || each.node.scope.node.tryFindChild(each.node.id) === each);
}

function warnIfCrowded(role: iam.IRole, policies: Policy[]): void {
  const declared = role.node.defaultChild instanceof iam.CfnRole ? role.node.defaultChild : undefined;
  const defaultPolicy = role.node.tryFindChild('DefaultPolicy') as iam.Policy | undefined;
  let length = JSON.stringify(withPlaceholders(role, [declared?.policies, defaultPolicy?.document])).length;
  let count = (withPlaceholders(role, declared?.managedPolicyArns) ?? []).length;
  for (const { resource, replaced } of policies) {
    const copies = replaced ? 2 : 1;
    if (resource instanceof iam.CfnPolicy) {
      length += copies * JSON.stringify(withPlaceholders(resource, resource.policyDocument)).length;
    } else {
      count += copies;
    }
  }
  const excess = [
    length > INLINE_LENGTH && `about ${length} characters of inline policies, where IAM allows 10,240`,
    count > MANAGED_POLICIES && `${count} managed policies, where IAM's default quota is ${MANAGED_POLICIES}`,
  ].filter(Boolean);
  if (excess.length > 0) {
    Annotations.of(policies[0].resource).addWarningV2(
      'bucket-deployer:crowdedRole',
      `During an update the role ${role.node.path} may hold ${excess.join(', and ')}. ` +
        'Grant the provider a prefix pattern once with grantDestination(), or spread the deployments over more providers.',
    );
  }
}

/** Stacks that are synthesized one at a time, such as previews, cannot be counted. */
function warnIfSharedUnseen(role: iam.IRole, policies: Policy[]): void {
  const home = role.node.defaultChild ? rootStack(role) : undefined;
  const warned = new Set([home]);
  for (const { resource } of policies.filter((each) => each.replaced && !each.isProviderGrant)) {
    if (!warned.has(rootStack(resource))) {
      warned.add(rootStack(resource));
      Annotations.of(resource).addWarningV2(
        'bucket-deployer:sharedRole',
        `This stack adds policies to the role ${role.node.path}, which it does not own. IAM's limits leave room for about ` +
          'four such stacks. For more, grant the provider its rights once, with grantDestination(), grantSource() and ' +
          'grantInvalidation(), before the deployments are made.',
      );
    }
  }
}
