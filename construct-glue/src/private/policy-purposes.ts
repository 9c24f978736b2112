interface Traits {
  /** Where the policy comes in a stack's creation. What it names may wait for policies of a lower rank. */
  readonly rank: number;
  /**
   * The policy is replaced when its statements change, not edited. CloudFormation then keeps the old rights until
   * cleanup, so that they still serve an Update that reads the old sources, a rollback, and the Delete of an old
   * destination.
   */
  readonly replaced: boolean;
  /** Why the policy's wildcards are needed, for cdk-nag. */
  readonly wildcards: string;
}

/** The kinds of policy that the constructs attach to a role. */
export const PURPOSES = {
  Network: { rank: 0, replaced: false, wildcards: 'Lambda requires these rights on all resources to attach a function to a VPC.' },
  Runtime: { rank: 1, replaced: false, wildcards: 'Lambda names the streams of the log group at run time.' },
  FanOut: { rank: 1, replaced: false, wildcards: 'The function names the executions of its state machine at run time.' },
  Access: {
    rank: 2,
    replaced: true,
    wildcards:
      'The keys under the prefix, the previous sources and the stacks of other owners are known only at deploy time, ' +
      "and the CDK's sources grant their own read actions.",
  },
  // This is apart from Access because a policy waits for what it names, and a distribution takes minutes. The rights on
  // S3 would then be too new to have reached every server by the first call.
  Invalidation: { rank: 3, replaced: true, wildcards: 'The app gave the id of the distribution as a pattern.' },
} satisfies Record<string, Traits>;

export type Purpose = keyof typeof PURPOSES;
