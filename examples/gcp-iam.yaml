# Members added to two roles of a Google Cloud project. Everyone else in the project's policy is left alone.
name: reporting

gcp_iam:
  viewers:
    project: my-project
    role: roles/viewer
    members: ["user:ana@example.com", "group:finance@example.com"]
  exports:
    project: my-project
    role: roles/storage.objectViewer
    members: ["serviceAccount:exporter@my-project.iam.gserviceaccount.com"]
    condition:
      title: exports only
      expression: resource.name.startsWith("projects/_/buckets/exports/")
