import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { AwsSolutionsChecks } from 'cdk-nag';
import { RECOMMENDED_FLAGS, deploy, distribution, ec2, imported, newStack, template, theirs } from './support.mjs';

function violations(library) {
  const stack = newStack({ context: RECOMMENDED_FLAGS });
  const destinationBucket = imported(stack);
  const vpc = ec2.Vpc.fromVpcAttributes(stack, 'Vpc', { vpcId: 'vpc-12345678', availabilityZones: ['a'], privateSubnetIds: ['subnet-12345678'], privateSubnetRouteTableIds: ['rtb-12345678'] });
  deploy(stack, { destinationBucket }, { library });
  const everything = { vpc, retainOnDelete: false, distribution: distribution(stack, 'E1'), serverSideEncryptionAwsKmsKeyId: 'alias/site' };
  deploy(stack, { destinationBucket, ...everything }, { library, id: 'Everything' });
  template(stack);
  return new AwsSolutionsChecks().validateScope(stack).violations.map(({ ruleName }) => ruleName);
}

describe("cdk-nag's AWS Solutions pack", () => {
  it('finds nothing', () => assert.deepEqual(violations(), []));
  it("does find something in the CDK's construct", () => assert.notDeepEqual(violations(theirs), []));
});
