- Effect: Allow
  Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:PutItem, dynamodb:DeleteItem]
  Resource: [!GetAtt Table.Arn, !Sub '${Table.Arn}/index/wake']
- Effect: Allow
  Action: [sqs:SendMessage, sqs:GetQueueAttributes]
  Resource: [!GetAtt ScanQueue.Arn, !GetAtt RenewalQueue.Arn]
- Effect: Allow
  Action: [kms:GenerateDataKey, kms:Decrypt]
  Resource: !GetAtt Key.Arn
