Description: certfleet keeps the TLS Secrets of many Kubernetes clusters renewed

Parameters:
  AlarmEmail:
    Description: An address to subscribe to the alarms
    Type: String
    Default: ''
    AllowedPattern: '^$|^[^@\s]+@[^@\s]+$'
  AssumableRoles:
    Description: The roles that a connection or solver may name, as ARNs in which * matches anything
    Type: CommaDelimitedList
    Default: ''
    AllowedPattern: '^$|^arn:[a-z-]+:iam::(\d{12}|\*):role/.+$'
  HostedZones:
    Description: The ARNs of this account's hosted zones in which a route53 solver may change TXT records
    Type: CommaDelimitedList
    Default: ''
    AllowedPattern: '^$|^arn:[a-z-]+:route53:::hostedzone/([A-Z0-9]{1,32}|\*)$'
  Http01:
    Description: Whether to open the public route that answers HTTP-01 challenges
    Type: String
    Default: 'false'
    AllowedValues: ['true', 'false']
  Subnets:
    Description: Private subnets with a route to the internet, from which to reach private clusters
    Type: CommaDelimitedList
    Default: ''
    AllowedPattern: '^$|^subnet-[0-9a-f]+$'
  SecurityGroups:
    Description: The security groups to use in those subnets
    Type: CommaDelimitedList
    Default: ''
    AllowedPattern: '^$|^sg-[0-9a-f]+$'
  ExistingTable:
    Description: The name of a kept or restored table, to use in place of a new one
    Type: String
    Default: ''
    AllowedPattern: '^$|^[\w.-]{3,255}$'
  ExistingKey:
    Description: The ARN of the KMS key that sealed that table's contents, to use in place of a new one
    Type: String
    Default: ''
    AllowedPattern: '^$|^arn:[a-z-]+:kms:[a-z0-9-]+:\d{12}:key/[\w-]+$'
  Installation:
    Description: The Installation output of the stack that this one takes over from
    Type: String
    Default: ''
    AllowedPattern: '^$|^[\w+=.@:/-]{2,250}$'

Conditions:
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, '']]
  AssumesRoles: !Not [!Equals [!Join ['', !Ref AssumableRoles], '']]
  HasHostedZones: !Not [!Equals [!Join ['', !Ref HostedZones], '']]
  AnswersChallenges: !Equals [!Ref Http01, 'true']
  # Either is enough, so that Lambda refuses half a setting and it is not silently ignored.
  InVpc: !Or
    - !Not [!Equals [!Join ['', !Ref Subnets], '']]
    - !Not [!Equals [!Join ['', !Ref SecurityGroups], '']]
  NewTable: !Equals [!Ref ExistingTable, '']
  NewKey: !Equals [!Ref ExistingKey, '']
  NewInstallation: !Equals [!Ref Installation, '']

Outputs:
  Installation:
    Description: Marks the Secrets that this stack writes, and is the external id with which it assumes roles
    Value: ${self:custom.installation}
