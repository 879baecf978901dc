# A role for an application on EC2: its own key, a managed and an inline policy, and an instance profile.
name: orders
tags: { team: payments }

policies:
  logs:
    document:
      Version: "2012-10-17"
      Statement:
        - Effect: Allow
          Action: [logs:CreateLogStream, logs:PutLogEvents]
          Resource: "arn:${partition}:logs:${region}:${account}:log-group:/orders/*"

roles:
  app:
    trust: [ec2.amazonaws.com]
    instance_profile: true
    managed_policies:
      - logs
      - arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore
    inline_policies:
      decrypt:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: kms:Decrypt
            Resource: "${keys.secrets.arn}"
    # Ready only once EC2 accepts the profile, so an instance can be launched with it at once.
    ready_for: [ec2]

keys:
  secrets:
    description: Secrets of the orders service
    users: [app]
