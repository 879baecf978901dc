# What the benchmark's spec describes: chains of a service-linked role, a key that names it, and a group.

variable "name" { type = string }
variable "chains" { type = number }

provider "aws" {
  skip_metadata_api_check = true
}

resource "aws_iam_service_linked_role" "fleet" {
  count            = var.chains
  aws_service_name = "autoscaling.amazonaws.com"
  custom_suffix    = "${var.name}-${count.index}"
}

resource "aws_kms_key" "disk" {
  count               = var.chains
  enable_key_rotation = true
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [
      { Effect = "Allow", Principal = { AWS = "arn:aws:iam::123456789012:root" }, Action = "kms:*", Resource = "*" },
      {
        Effect    = "Allow"
        Principal = { AWS = aws_iam_service_linked_role.fleet[count.index].arn }
        Action    = ["kms:Encrypt", "kms:Decrypt", "kms:ReEncrypt*", "kms:GenerateDataKey*", "kms:DescribeKey", "kms:CreateGrant"]
        Resource  = "*"
      },
    ]
  })
}

resource "aws_kms_alias" "disk" {
  count         = var.chains
  name          = "alias/${var.name}-${count.index}"
  target_key_id = aws_kms_key.disk[count.index].key_id
}

resource "aws_launch_template" "web" {
  count         = var.chains
  name          = "${var.name}-${count.index}"
  image_id      = "ami-12c6146b"
  instance_type = "t3.micro"

  block_device_mappings {
    device_name = "/dev/xvda"
    ebs {
      volume_size = 8
      encrypted   = true
      kms_key_id  = aws_kms_key.disk[count.index].arn
    }
  }
}

resource "aws_autoscaling_group" "web" {
  count                     = var.chains
  name                      = "${var.name}-${count.index}"
  min_size                  = 0
  max_size                  = 1
  desired_capacity          = 0
  availability_zones        = ["us-east-1a"]
  service_linked_role_arn   = aws_iam_service_linked_role.fleet[count.index].arn
  wait_for_capacity_timeout = "0"

  launch_template {
    id      = aws_launch_template.web[count.index].id
    version = "1"
  }
}
