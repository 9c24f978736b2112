import { Annotations, Aws, Fn, Lazy, Resource, Stack, Validations } from 'aws-cdk-lib';
import * as iam from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { pathInStack, shortHash } from './naming';

/** IAM allows a role 10,240 characters of inline policies. The rest is room for a policy and its successor. */
const CROWDED_ROLE = 8500;

const policiesByRole = new WeakMap<iam.IRole, iam.Policy[]>();

interface RolePolicyProps {
  readonly role: iam.IRole;
  /** Why the policy's wildcards are needed, for cdk-nag. */
  readonly wildcards: string;
  /**
   * Replace the policy when its statements change, instead of editing it. CloudFormation then keeps the old rights
   * until cleanup, so that they still serve an Update that reads the old sources, a rollback, and the Delete of an
   * old destination.
   */
  readonly replaceOnChange?: boolean;
}

class Policy extends iam.Policy {
  /** False for a role that takes no policies: an immutable or a precreated one. */
  public accepted = false;

  public override attachToRole(role: iam.IRole): void {
    this.accepted = true;
    super.attachToRole(role);
  }
}

/**
 * A view of a role that collects grants in a policy of its own.
 *
 * The role's default policy would not do. The function depends on it, so it cannot name the function, and on a shared
 * role CloudFormation takes a removed deployment's statements out of it before that deployment gets its Delete.
 */
export class RolePolicy extends Resource implements iam.IRole {
  public readonly grantPrincipal: iam.IPrincipal = this;
  public readonly assumeRoleAction: string;
  public readonly policyFragment: iam.PrincipalPolicyFragment;
  public readonly principalAccount?: string;
  public readonly roleArn: string;
  public readonly roleName: string;

  private readonly role: iam.IRole;
  private readonly policy: Policy;

  constructor(scope: Construct, id: string, props: RolePolicyProps) {
    const { role } = props;
    super(scope, id, { account: role.env.account, region: role.env.region });
    this.role = role;
    this.assumeRoleAction = role.assumeRoleAction;
    this.policyFragment = role.policyFragment;
    this.principalAccount = role.principalAccount;
    this.roleArn = role.roleArn;
    this.roleName = role.roleName;
    // A key's grants tell from the default child whether the role is imported.
    this.node.defaultChild = role.node.defaultChild;

    const document = new iam.PolicyDocument({ minimize: true });
    const path = pathInStack(this);
    const hash = Lazy.string({
      produce: () => shortHash([path, props.replaceOnChange ? Stack.of(this).resolve(document) : null]),
    });
    // Inline policies of one name overwrite each other, and one role may serve many copies of a stack.
    const stackUuid = Fn.select(2, Fn.split('/', Aws.STACK_ID));
    this.policy = new Policy(this, 'Policy', { document, policyName: `bucket-deployer-${hash}-${stackUuid}` });
    role.attachInlinePolicy(this.policy);

    if (props.replaceOnChange) {
      const readable = path.join('').replace(/[^A-Za-z0-9]/g, '').slice(-200);
      (this.policy.node.defaultChild as iam.CfnPolicy).overrideLogicalId(`${readable}${hash}`);
    }
    Validations.of(this.policy).acknowledge({ id: 'AwsSolutions-IAM5', reason: props.wildcards });
    if (this.policy.accepted) {
      watchSize(role, this.policy);
    }
  }

  public get roleRef(): iam.RoleReference {
    return this.role.roleRef;
  }

  public allow(actions: string[], resources: string[], conditions?: Record<string, unknown>): void {
    this.addToPrincipalPolicy(new iam.PolicyStatement({ actions, resources, conditions }));
  }

  public addToPrincipalPolicy(statement: iam.PolicyStatement): iam.AddToPrincipalPolicyResult {
    if (!this.policy.accepted) {
      return this.role.addToPrincipalPolicy(statement);
    }
    this.policy.addStatements(statement);
    return { statementAdded: true, policyDependable: this.policy };
  }

  public attachInlinePolicy(policy: iam.Policy): void {
    this.role.attachInlinePolicy(policy);
  }

  public addManagedPolicy(policy: iam.IManagedPolicy): void {
    this.role.addManagedPolicy(policy);
  }

  public grant(grantee: iam.IPrincipal, ...actions: string[]): iam.Grant {
    return this.role.grant(grantee, ...actions);
  }

  public grantPassRole(grantee: iam.IPrincipal): iam.Grant {
    return this.role.grantPassRole(grantee);
  }

  public grantAssumeRole(grantee: iam.IPrincipal): iam.Grant {
    return this.role.grantAssumeRole(grantee);
  }
}

/** Warns once for a role whose policies near IAM's limit, which would otherwise show only in a failed deployment. */
function watchSize(role: iam.IRole, policy: iam.Policy): void {
  const known = policiesByRole.get(role);
  if (known) {
    known.push(policy);
    return;
  }
  const policies = [policy];
  policiesByRole.set(role, policies);
  policy.node.addValidation({
    validate: () => {
      const size = policies.reduce((sum, each) => sum + deployedSize(Stack.of(each).resolve(each.document)), 0);
      if (size > CROWDED_ROLE) {
        Annotations.of(role).addWarningV2(
          'bucket-deployer:crowdedRole',
          `The deployments on this role need about ${size} of the 10,240 characters that IAM allows its inline ` +
            'policies. Spread them over more roles or providers, or pass role.withoutPolicyUpdates() and grant the rights yourself.',
        );
      }
      return [];
    },
  });
}

/** The length of a policy once CloudFormation has filled it in, taking an ARN or a name that it supplies as 70. */
function deployedSize(document: unknown): number {
  const filled = JSON.stringify(document ?? {}, (_key, value: unknown) => fillIn(value));
  return filled.length;
}

function fillIn(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) {
    return value;
  }
  const [name, argument] = Object.entries(value as Record<string, unknown>)[0] ?? [''];
  if (name === 'Fn::Join') {
    return (argument as [string, unknown[]])[1].map(fillIn).join('');
  }
  if (name === 'Ref' && /^AWS::(Partition|Region|AccountId)$/.test(argument as string)) {
    return 'x'.repeat(10);
  }
  return name === 'Ref' || name.startsWith('Fn::') ? 'x'.repeat(70) : value;
}
