//! Subnets in which an instance can be launched. Not every zone offers every type.

use iamready_core::errors::CloudResult;
use serde::Deserialize;

use super::Ec2;
use super::query::Form;

impl Ec2 {
    /// Those that pass the filter, and whose zone offers one of the types, if any are given.
    pub(crate) async fn subnets(&self, (name, value): (&str, &str), types: &[String]) -> CloudResult<Vec<String>> {
        let mut subnets = self.list::<Subnet>("DescribeSubnets", Form::filter(name, &[value])).await?;
        if !types.is_empty() {
            let form = Form::filter("instance-type", types).with("LocationType", "availability-zone");
            let offerings = self.list::<Offering>("DescribeInstanceTypeOfferings", form).await?;
            subnets.retain(|subnet| offerings.iter().any(|offering| offering.location == subnet.availability_zone));
        }
        Ok(subnets.into_iter().map(|subnet| subnet.subnet_id).collect())
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Subnet {
    subnet_id: String,
    #[serde(default)]
    availability_zone: String,
}

#[derive(Deserialize)]
struct Offering {
    location: String,
}
