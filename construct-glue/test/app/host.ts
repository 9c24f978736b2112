import { Architecture } from 'aws-cdk-lib/aws-lambda';

/** ministack runs functions on this machine. The CDK's construct ignores the prop. */
export const host = { architecture: process.arch === 'arm64' ? Architecture.ARM_64 : Architecture.X86_64 };
