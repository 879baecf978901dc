output "arn" {
  description = "role_arn, known only once the wait has succeeded."
  value       = terraform_data.ready.output
}

output "name" {
  description = "The name in arn, for arguments that take one."
  value       = basename(terraform_data.ready.output)
}
