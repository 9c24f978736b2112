import type { Stack } from 'aws-cdk-lib';
import { CfnFunction } from 'aws-cdk-lib/aws-lambda';

/**
 * ministack cannot give the CDK's handler its AWS CLI under /opt, so the function passes each event to the installed
 * copy of that handler (context `cdkHandler`), and notes what it has handled in a file (context `cdkLog`).
 */
export function runInstalledCdkHandler(stack: Stack): void {
  const relay = `
import json, os, subprocess, tempfile
ROOT, LOG = ${JSON.stringify(['cdkHandler', 'cdkLog'].map((name) => stack.node.getContext(name)))}
CALL = "import index, json, sys, types; index.handler(json.load(sys.stdin), types.SimpleNamespace(log_stream_name='log'))"

def handler(event, context):
    with open(LOG, "a") as log:
        print(event["RequestType"], event["ResourceProperties"]["DestinationBucketName"], file=log)
    env = {name: os.environ[name] for name in ("AWS_ENDPOINT_URL", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")}
    env.update(AWS_DEFAULT_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true", TMPDIR=tempfile.mkdtemp())
    subprocess.run([ROOT + "/env/bin/python", "-c", CALL], cwd=ROOT + "/task", env=env, input=json.dumps(event).encode(), check=True)
`;
  for (const each of stack.node.findAll()) {
    each.node.tryRemoveChild('AwsCliLayer');
    if (each instanceof CfnFunction && each.runtime?.startsWith('python')) {
      each.code = { zipFile: relay };
      each.layers = undefined;
    }
  }
}
