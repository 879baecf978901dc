name: web
tags: { team: payments }
policies:
  logs:
    document: { Version: "2012-10-17", Statement: [{ Effect: Allow, Action: ["logs:PutLogEvents"], Resource: ["*"] }] }
roles:
  fleet: { service_linked: autoscaling.amazonaws.com, suffix: web }
  app:
    trust: [ec2.amazonaws.com]
    managed_policies: [logs, "arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole"]
    inline_policies:
      decrypt:
        Version: "2012-10-17"
        Statement: [{ Effect: Allow, Action: "kms:Decrypt", Resource: "${keys.disk.arn}" }]
    instance_profile: true
  job: { trust: [app] }
attachments:
  shared-logs: { role: "arn:aws:iam::123456789012:role/deployer", policy: logs }
keys:
  disk: { users: [fleet, app] }
groups:
  web:
    service_linked_role: fleet
    instance_profile: app
    image: ami-0123456789abcdef0
    instance_type: t3.micro
    size: { min: 0, max: 2, desired: 1 }
    volumes: [{ device: /dev/xvda, size_gb: 8, key: disk }]
