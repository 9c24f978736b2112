AWSTemplateFormatVersion: "2010-09-09"
Description: One file in a new bucket, through a provider stack that is already deployed

Parameters:
  ProviderStack:
    Type: String
    Description: The name of the provider's stack
    Default: bucket-deployer

Resources:
  Bucket:
    Type: AWS::S3::Bucket

  Deployment:
    Type: Custom::BucketDeployment
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${ProviderStack}-ServiceToken
      ServiceTimeout: 1200
      DestinationBucketName: !Ref Bucket
      RetainOnDelete: false
      Files:
        hello.txt: !Sub Hello from ${AWS::StackName}

Outputs:
  BucketName:
    Value: !Ref Bucket
  Warnings:
    Description: What the last deployment warned of
    Value: !GetAtt Deployment.Warnings
