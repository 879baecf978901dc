# Policies on a role that someone else owns. Destroy detaches only what this stack attached and no other stack needs.
name: reports
account: "123456789012"

policies:
  publish:
    # A policy can be pasted as JSON.
    document: |
      {
        "Version": "2012-10-17",
        "Statement": [
          { "Effect": "Allow", "Action": "s3:PutObject", "Resource": "arn:aws:s3:::reports-${account}/*" }
        ]
      }

attachments:
  ci-publish:
    role: arn:aws:iam::123456789012:role/ci
    policy: publish
  ci-logs:
    role: arn:aws:iam::123456789012:role/ci
    policy: arn:aws:iam::aws:policy/service-role/AWSLambdaBasicExecutionRole
