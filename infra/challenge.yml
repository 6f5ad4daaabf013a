# The function is always deployed, but only `http01` gives anyone a way to call it. Its throttle is in api.yml.
extensions:
  HttpApiRouteGetWellDashknownAcmeDashchallengeTokenVar: { Condition: AnswersChallenges }
  ChallengeLambdaPermissionHttpApi: { Condition: AnswersChallenges }

Outputs:
  ChallengeUrl:
    Condition: AnswersChallenges
    Description: The responder of an http01 solver, below which /.well-known/acme-challenge/ is answered
    Value: !Sub https://${HttpApi}.execute-api.${AWS::Region}.${AWS::URLSuffix}
