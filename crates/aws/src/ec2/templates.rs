//! Launch templates, in EC2's parameters and XML.

use iamready_core::cloud::{Created, TemplateData, TemplateView, TemplateVolume, UnmodelledVolume};
use iamready_core::errors::CloudResult;
use iamready_core::spec::Tags;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Ec2;
use super::query::{Form, List};
use crate::optional;

impl Ec2 {
    pub(crate) async fn template(&self, name: &str) -> CloudResult<Option<TemplateView>> {
        let found =
            self.list::<Template>("DescribeLaunchTemplates", Form::default().with("LaunchTemplateName.1", name));
        let template =
            optional(found.await, "InvalidLaunchTemplateName.NotFoundException")?.into_iter().flatten().next();
        Ok(template.map(|template| TemplateView {
            id: template.launch_template_id,
            latest_version: template.latest_version_number,
            default_version: template.default_version_number,
            tags: template.tag_set.item.into_iter().map(|tag| (tag.key, tag.value)).collect(),
        }))
    }

    pub(crate) async fn templates_tagged(&self, key: &str) -> CloudResult<Vec<String>> {
        let templates = self.list::<Template>("DescribeLaunchTemplates", Form::filter("tag-key", &[key])).await?;
        Ok(templates.into_iter().map(|template| template.launch_template_name).collect())
    }

    pub(crate) async fn template_data(&self, id: &str, version: u64) -> CloudResult<Option<TemplateData>> {
        let form = Form::default().with("LaunchTemplateId", id).with("LaunchTemplateVersion.1", version);
        let found = self.list::<Version>("DescribeLaunchTemplateVersions", form).await;
        let found =
            optional(optional(found, "InvalidLaunchTemplateId.NotFound"), "InvalidLaunchTemplateId.VersionNotFound");
        Ok(found?.flatten().into_iter().flatten().next().map(|version| version.launch_template_data.into()))
    }

    pub(crate) async fn create_template(
        &self,
        name: &str,
        data: &TemplateData,
        tags: &Tags,
        client_token: &str,
    ) -> CloudResult<Created> {
        let form = Form::default()
            .with("LaunchTemplateName", name)
            .with("ClientToken", client_token)
            .with_data(data)
            .maybe("TagSpecification.1.ResourceType", (!tags.is_empty()).then_some("launch-template"))
            .with_tags("TagSpecification.1.Tag", tags);
        let template = self.send::<NewTemplate>("CreateLaunchTemplate", &form.0).await?.launch_template;
        Ok(Created { id: Some(template.launch_template_id), arn: None, version: Some(template.latest_version_number) })
    }

    pub(crate) async fn create_version(
        &self,
        id: &str,
        data: &TemplateData,
        source_version: Option<u64>,
        client_token: &str,
    ) -> CloudResult<Created> {
        let form = Form::default()
            .with("LaunchTemplateId", id)
            .with("ClientToken", client_token)
            .maybe("SourceVersion", source_version)
            .with_data(data);
        let version = self.send::<NewVersion>("CreateLaunchTemplateVersion", &form.0).await?.launch_template_version;
        Ok(Created { id: Some(id.into()), arn: None, version: Some(version.version_number) })
    }

    pub(crate) async fn delete_template(&self, id: &str) -> CloudResult<Created> {
        self.done("DeleteLaunchTemplate", Form::default().with("LaunchTemplateId", id)).await
    }

    pub(crate) async fn tag(&self, id: &str, tags: &Tags) -> CloudResult<Created> {
        self.done("CreateTags", Form::default().with("ResourceId.1", id).with_tags("Tag", tags)).await
    }

    pub(crate) async fn untag(&self, id: &str, keys: &[String]) -> CloudResult<Created> {
        // Given no key, DeleteTags deletes every tag.
        if keys.is_empty() {
            return Ok(Created::default());
        }
        let form = Form::default().with("ResourceId.1", id);
        self.done("DeleteTags", (1..).zip(keys).fold(form, |form, (n, key)| form.with(format!("Tag.{n}.Key"), key)))
            .await
    }

    async fn done(&self, action: &str, form: Form) -> CloudResult<Created> {
        self.send::<IgnoredAny>(action, &form.0).await.map(|_| Created::default())
    }
}

impl Form {
    fn with_tags(self, list: &str, tags: &Tags) -> Self {
        (1..).zip(tags).fold(self, |form, (n, (key, value))| {
            form.with(format!("{list}.{n}.Key"), key).with(format!("{list}.{n}.Value"), value)
        })
    }

    fn with_data(mut self, data: &TemplateData) -> Self {
        let profile = data.instance_profile.as_ref();
        let profile_by = if profile.is_some_and(|profile| profile.starts_with("arn:")) { "Arn" } else { "Name" };
        let mut fields = Form::default()
            .maybe("ImageId", Some(&data.image).filter(|image| !image.is_empty()))
            .maybe("InstanceType", Some(&data.instance_type).filter(|name| !name.is_empty()))
            .maybe(format!("IamInstanceProfile.{profile_by}"), profile)
            .maybe("UserData", data.user_data.as_ref())
            .with("MetadataOptions.HttpTokens", if data.require_imdsv2 { "required" } else { "optional" });
        for (n, group) in (1..).zip(&data.security_groups) {
            fields = fields.with(format!("SecurityGroupId.{n}"), group);
        }
        for (n, volume) in (1..).zip(&data.volumes) {
            let field = |name| format!("BlockDeviceMapping.{n}.{name}");
            fields = fields
                .with(field("DeviceName"), &volume.device)
                .with(field("Ebs.DeleteOnTermination"), !volume.unmodelled.outlives_instance)
                .maybe(field("Ebs.SnapshotId"), volume.unmodelled.snapshot.as_ref())
                .maybe(field("Ebs.VolumeSize"), volume.size_gb)
                .maybe(
                    field("Ebs.Encrypted"),
                    (volume.key.is_some() || volume.unmodelled.has_default_key).then_some(true),
                )
                .maybe(field("Ebs.KmsKeyId"), volume.key.as_ref())
                .maybe(field("Ebs.VolumeType"), volume.volume_type.as_ref())
                .maybe(field("Ebs.Iops"), volume.iops)
                .maybe(field("Ebs.Throughput"), volume.throughput);
        }
        self.0.extend(fields.0.into_iter().map(|(name, value)| (format!("LaunchTemplateData.{name}"), value)));
        self
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewTemplate {
    launch_template: Template,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Template {
    launch_template_id: String,
    #[serde(default)]
    launch_template_name: String,
    latest_version_number: u64,
    default_version_number: u64,
    #[serde(default)]
    tag_set: List<Tag>,
}

#[derive(Deserialize)]
struct Tag {
    key: String,
    #[serde(default)]
    value: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct NewVersion {
    launch_template_version: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    version_number: u64,
    #[serde(default)]
    launch_template_data: Data,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Data {
    image_id: String,
    instance_type: String,
    iam_instance_profile: Profile,
    security_group_id_set: List<String>,
    network_interface_set: List<Interface>,
    block_device_mapping_set: List<Mapping>,
    user_data: Option<String>,
    metadata_options: MetadataOptions,
}

#[derive(Default, Deserialize)]
struct Profile {
    arn: Option<String>,
    name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Interface {
    group_set: Groups,
}

/// The model calls these members `groupId`, where EC2's other lists have `item`.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Groups {
    #[serde(alias = "item")]
    group_id: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Mapping {
    device_name: String,
    ebs: Option<Ebs>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Ebs {
    volume_size: Option<u32>,
    kms_key_id: Option<String>,
    volume_type: Option<String>,
    iops: Option<u32>,
    throughput: Option<u32>,
    snapshot_id: Option<String>,
    delete_on_termination: Option<bool>,
    encrypted: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct MetadataOptions {
    http_tokens: String,
}

impl From<Data> for TemplateData {
    fn from(data: Data) -> Self {
        let present = |text: Option<String>| text.filter(|text| !text.is_empty());
        let has_interfaces = !data.network_interface_set.item.is_empty();
        let mut security_groups = data.security_group_id_set.item;
        for group in data.network_interface_set.item.into_iter().flat_map(|interface| interface.group_set.group_id) {
            if !security_groups.contains(&group) {
                security_groups.push(group);
            }
        }
        // A mapping without `ebs` is an instance store or a suppressed device, which the spec does not model.
        let volumes = data.block_device_mapping_set.item.into_iter().filter_map(|mapping| {
            let ebs = mapping.ebs?;
            let key = present(ebs.kms_key_id);
            let unmodelled = UnmodelledVolume {
                snapshot: present(ebs.snapshot_id),
                outlives_instance: ebs.delete_on_termination == Some(false),
                has_default_key: ebs.encrypted == Some(true) && key.is_none(),
            };
            Some(TemplateVolume {
                device: mapping.device_name,
                size_gb: ebs.volume_size,
                key,
                volume_type: present(ebs.volume_type),
                iops: ebs.iops,
                throughput: ebs.throughput,
                unmodelled,
            })
        });
        Self {
            image: data.image_id,
            instance_type: data.instance_type,
            instance_profile: present(data.iam_instance_profile.arn).or(present(data.iam_instance_profile.name)),
            security_groups,
            volumes: volumes.collect(),
            user_data: present(data.user_data),
            require_imdsv2: data.metadata_options.http_tokens == "required",
            has_interfaces,
        }
    }
}
