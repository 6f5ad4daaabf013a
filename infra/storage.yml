Resources:
  Table:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      PointInTimeRecoverySpecification: { PointInTimeRecoveryEnabled: true }
      AttributeDefinitions:
        - { AttributeName: pk, AttributeType: S }
        - { AttributeName: sk, AttributeType: S }
        - { AttributeName: wakeShard, AttributeType: S }
        - { AttributeName: wakeAt, AttributeType: 'N' }
      KeySchema:
        - { AttributeName: pk, KeyType: HASH }
        - { AttributeName: sk, KeyType: RANGE }
      GlobalSecondaryIndexes:
        - IndexName: wake
          KeySchema:
            - { AttributeName: wakeShard, KeyType: HASH }
            - { AttributeName: wakeAt, KeyType: RANGE }
          Projection: { ProjectionType: KEYS_ONLY }

  Key:
    Type: AWS::KMS::Key
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      Description: Seals certfleet's private keys and credentials
      EnableKeyRotation: true
