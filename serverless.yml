service: certfleet
frameworkVersion: '4'
configValidationMode: error

provider:
  name: aws
  runtime: nodejs24.x
  architecture: arm64
  versionFunctions: false
  logRetentionInDays: 30
  environment:
    NODE_OPTIONS: --enable-source-maps
    # It survives the loss of the table, so a rebuilt stack still knows the Secrets that it wrote.
    CERTFLEET_INSTALLATION: !Sub '${AWS::StackName}.${AWS::Region}.${AWS::AccountId}'
    CERTFLEET_TABLE: !Ref Table
    CERTFLEET_KEY: !GetAtt Key.Arn
    CERTFLEET_SCAN_QUEUE: !Ref ScanQueue
    CERTFLEET_RENEWAL_QUEUE: !Ref RenewalQueue
  iam:
    role:
      statements: ${file(infra/permissions.yml)}

package:
  individually: true

functions:
  tick:
    description: Queues the scans and renewals that are due
    handler: index.handler
    package: { artifact: dist/functions/tick.zip }
    memorySize: 256
    timeout: 50
    events:
      - schedule: rate(1 minute)

  scan:
    description: Lists one cluster's TLS Secrets and queues those that are due
    handler: index.handler
    package: { artifact: dist/functions/scan.zip }
    memorySize: 512
    timeout: 300
    events:
      - sqs:
          arn: !GetAtt ScanQueue.Arn
          batchSize: 1
          maximumConcurrency: 20
          functionResponseType: ReportBatchItemFailures

  renew:
    description: Orders certificates and writes them to their Secrets
    handler: index.handler
    package: { artifact: dist/functions/renew.zip }
    memorySize: 512
    timeout: 600
    events:
      - sqs:
          arn: !GetAtt RenewalQueue.Arn
          batchSize: 10
          maximumConcurrency: 10
          functionResponseType: ReportBatchItemFailures

  api:
    description: Answers the HTTP API
    handler: index.handler
    package: { artifact: dist/functions/api.zip }
    memorySize: 512
    timeout: 29
    events:
      - httpApi: { method: GET, path: /healthz }
      - httpApi: { method: '*', path: '/v1/{proxy+}', authorizer: { type: aws_iam } }

resources:
  - ${file(infra/storage.yml)}
  - ${file(infra/queues.yml)}
