AWSTemplateFormatVersion: "2010-09-09"
Description: Applies an iamready spec on a schedule of your own. An EventBridge rule takes the same target and input.

Parameters:
  ApplyStateMachineArn:
    Type: String
    Description: The output of this name of the iamready deployment.
  Schedule:
    Type: String
    Default: cron(0 3 * * ? *)
    Description: When to apply it.

Resources:
  Apply:
    Type: AWS::Scheduler::Schedule
    Properties:
      ScheduleExpression: !Ref Schedule
      FlexibleTimeWindow: { Mode: "OFF" }
      Target:
        Arn: !Ref ApplyStateMachineArn
        RoleArn: !GetAtt Role.Arn
        # "spec" may also be a string of YAML. Add "allow_destroy": true to let it delete a key or a group.
        Input: |
          {
            "spec": {
              "name": "nightly",
              "roles": {
                "reader": {
                  "trust": ["lambda.amazonaws.com"],
                  "managed_policies": ["arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"]
                }
              }
            }
          }

  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: { Service: scheduler.amazonaws.com }
            Condition: { StringEquals: { aws:SourceAccount: !Ref AWS::AccountId } }
      Policies:
        - PolicyName: apply
          PolicyDocument:
            Version: "2012-10-17"
            Statement: [{ Effect: Allow, Action: states:StartExecution, Resource: !Ref ApplyStateMachineArn }]
