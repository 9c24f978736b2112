AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: A site in a private bucket behind CloudFront, published by bucket-deployer

# `bucket-deployer package FOLDER --upload s3://BUCKET/PREFIX --parameters` uploads the site, and prints these two.
Parameters:
  SourceBucket:
    Type: String
    Description: The bucket that holds the site's zips. Keep the previous zip, because an update reads it too.
  SourceKey:
    Type: String
    Description: The key of the zip to publish.

Resources:
  Provider:
    Type: AWS::CloudFormation::Stack
    Properties:
      TemplateURL: bucket-deployer/provider.yaml
      Parameters:
        DestinationBucketArns: !GetAtt Bucket.Arn
        DistributionArns: !Sub arn:${AWS::Partition}:cloudfront::${AWS::AccountId}:distribution/${Distribution}
        SourceBucketArns: !Sub arn:${AWS::Partition}:s3:::${SourceBucket}
        # If the site began in a layer, the first update from a zip reads that layer as the previous release.
        SourceLayerArns: !Sub arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:layer:${AWS::StackName}-site:*

  Deployment:
    Type: Custom::BucketDeployment
    Properties:
      ServiceToken: !GetAtt Provider.Outputs.ServiceToken
      ServiceTimeout: 3600
      SourceBucketNames: [!Ref SourceBucket]
      SourceObjectKeys: [!Ref SourceKey]
