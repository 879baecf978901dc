# A new service-linked role, a key that names it, and a group whose disks that key encrypts.
name: web

roles:
  fleet:
    service_linked: autoscaling.amazonaws.com
    suffix: web

keys:
  disk:
    users: [fleet]

groups:
  web:
    service_linked_role: fleet
    image: resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
    instance_type: t3.micro
    size: { min: 0, max: 2, desired: 1 }
    volumes:
      - { device: /dev/xvda, size_gb: 8, key: disk }
