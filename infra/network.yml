# Only the functions that speak to clusters join the VPC, so a broken route does not also blind the monitor.
extensions:
  ScanLambdaFunction: &network
    Properties:
      VpcConfig: !If [InVpc, { SubnetIds: !Ref Subnets, SecurityGroupIds: !Ref SecurityGroups }, !Ref AWS::NoValue]
  RenewLambdaFunction: *network
  ApiLambdaFunction: *network
