# A stack of its own, for each account whose EKS clusters certfleet is to reach. See docs/connecting.md.
AWSTemplateFormatVersion: '2010-09-09'
Description: The role through which certfleet reaches this account's EKS clusters

Parameters:
  ClusterPrincipals:
    Description: The ClusterPrincipals output of the certfleet stack
    Type: CommaDelimitedList
    AllowedPattern: '^arn:[a-z-]+:iam::\d{12}:role/[^*]+$'
  Installation:
    Description: The Installation output of the certfleet stack
    Type: String
    MinLength: 2
  RoleName:
    Description: The role's ARN must match the certfleet stack's assumableRoles
    Type: String
    Default: certfleet-member

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      RoleName: !Ref RoleName
      AssumeRolePolicyDocument:
        Version: '2012-10-17'
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: { AWS: !Ref ClusterPrincipals }
            Condition:
              StringEquals: { sts:ExternalId: !Ref Installation }
      Policies:
        - PolicyName: describe-clusters
          PolicyDocument:
            Version: '2012-10-17'
            Statement:
              - Effect: Allow
                Action: eks:DescribeCluster
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*

Outputs:
  RoleArn:
    Description: The roleArn of each connection to this account, and the principal of each cluster's access entry
    Value: !GetAtt Role.Arn
