Resources:
  Bus:
    Type: AWS::Events::EventBus
    Properties:
      Name: !Ref AWS::StackName

Outputs:
  Bus:
    Description: The bus that carries lifecycle events
    Value: !Ref Bus
