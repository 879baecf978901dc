AWSTemplateFormatVersion: "2010-09-09"
Description: A key whose policy names a new role, made only once KMS accepts that role.

Parameters:
  Deployment:
    Type: String
    Default: iamready
    Description: The name of the stack that iamready was deployed as, in this region.

Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Principal: { Service: ecs-tasks.amazonaws.com }

  ReadyRole:
    Type: Custom::IamReady
    Properties:
      ServiceToken:
        Fn::ImportValue: !Sub ${Deployment}-ServiceToken
      RoleArn: !GetAtt Role.Arn
      For: [kms]

  Key:
    Type: AWS::KMS::Key
    Properties:
      EnableKeyRotation: true
      KeyPolicy:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root" }
            Action: kms:*
            Resource: "*"
          - Effect: Allow
            # Not Role.Arn: this one appears only when the role is ready.
            Principal: { AWS: !GetAtt ReadyRole.Arn }
            Action: kms:Decrypt
            Resource: "*"

Outputs:
  RoleArn:
    Description: The role, ready for a key policy.
    Value: !GetAtt ReadyRole.Arn
