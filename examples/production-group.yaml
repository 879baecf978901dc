# A group behind a load balancer, partly on Spot. Put in your own account, network and target group.
name: checkout
account: "123456789012"
region: eu-west-1
timeout: 20m
drift: repair
tags: { team: payments, environment: production }

roles:
  fleet:
    service_linked: autoscaling.amazonaws.com
    suffix: checkout
  instance:
    trust: [ec2.amazonaws.com]
    instance_profile: true
    managed_policies: [arn:aws:iam::aws:policy/AmazonSSMManagedInstanceCore]

keys:
  disk:
    users: [fleet]
    retain: true

groups:
  api:
    service_linked_role: fleet
    instance_profile: instance
    image: resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
    instance_type: m6i.large
    instance_types: [m6a.large, m5.large]
    spot: { percent: 50, on_demand_base: 2 }
    size: { min: 2, max: 12 }
    subnets: [subnet-0a1b2c3d4e5f60001, subnet-0a1b2c3d4e5f60002]
    security_groups: [sg-0a1b2c3d4e5f60001]
    target_groups:
      - arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/checkout/0a1b2c3d4e5f6001
    health_check: { type: ELB, grace_period: 2m }
    instance_refresh: true
    volumes:
      - { device: /dev/xvda, size_gb: 30, type: gp3, iops: 4000, throughput: 250, key: disk }
    user_data: |
      #!/bin/sh
      dnf install -y nginx
      systemctl enable --now nginx
