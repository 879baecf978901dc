# Gives a role's ARN back only once its consumers accept it. See docs/wait.md.

terraform {
  required_version = ">= 1.5"
}

locals {
  flags = concat(
    [for consumer in sort(var.consumers) : "--for=${consumer}"],
    [for policy in sort(var.policy_arns) : "--policy=${policy}"],
    [for permission in sort(var.can) : "--can=${permission}"],
    [for id in compact([var.role_id]) : "--role-id=${id}"],
  )
}

resource "terraform_data" "ready" {
  input = var.role_arn
  # The ARN of a role that is to be replaced is unknown in the plan, so this is replaced too, even if the name stays.
  triggers_replace = [var.role_arn, local.flags, var.triggers]

  provisioner "local-exec" {
    # iamready is the interpreter, so each value is one argument and no shell reads any.
    interpreter = concat([var.iamready, "wait", "--timeout=${var.timeout}", "--streak=${var.streak}"], local.flags, ["--"])
    command     = var.role_arn
    environment = var.environment
    quiet       = true
  }
}
