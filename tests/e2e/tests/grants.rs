//! Lake Formation and Google Cloud, through the real command, functions and SDKs.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use iamready_core::failure::Kind;
use iamready_core::report::{Report, Status};
use iamready_e2e::{Mode, actions, world};
use iamready_sandbox::{ACCOUNT, ApiError, Effect, Faults, Lag, LakeFaults, Rule};
use serde_json::{Value, json};

fn on_example(command: &[&str], example: &str) -> Report {
    world().deployed();
    world().iamready(command).args(&["spec.yaml", "--json"]).file("spec.yaml", example).run().succeeds()
}

/// What a principal was granted, each entry as its resource and permissions.
fn grants_to(principal: &str) -> Vec<Value> {
    let filter = json!({ "Principal": { "DataLakePrincipalIdentifier": principal } });
    let listed = world().outsider("lakeformation:ListPermissions", filter)["PrincipalResourcePermissions"].take();
    let brief = |entry: &Value| json!([entry["Resource"], entry["Permissions"], entry["PermissionsWithGrantOption"]]);
    listed.as_array().unwrap().iter().map(brief).collect()
}

/// One entry to a page, and each wildcard spelled out.
///
/// The sandbox pages by position, so one test's revocation would make another's listing of the same table skip an
/// entry. They take turns.
fn make_listings_awkward() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    let lakeformation = LakeFaults { spells_out_wildcards: true, ..LakeFaults::default() };
    world().set_faults(Faults { lakeformation, page_size: Some(1), ..Faults::scoped("ListPermissions") });
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[test]
fn the_lake_formation_example_is_ready_through_the_workflow_with_an_empty_plan() {
    let example = include_str!("../../../examples/lake-formation.yaml");
    let refusal = |code, message: &str| Effect::Error(ApiError::new(400, code, message));
    let busy = Rule::nth(1, "lakeformation", "GrantPermissions", refusal("ConcurrentModificationException", ""));
    let unseen =
        Rule::nth(2, "lakeformation", "GrantPermissions", refusal("InvalidInputException", "Invalid principal"));
    let lakeformation = LakeFaults { listing_lag: Duration::from_secs(1), ..LakeFaults::default() };
    let lag = Lag { lakeformation: Duration::from_secs(2), ..Lag::default() };
    world().set_faults(Faults { lag, lakeformation, rules: vec![busy, unseen], ..Faults::scoped("analytics") });
    let _turn = make_listings_awkward();

    let report = on_example(&["apply"], example);

    assert!(report.resources.values().all(|resource| resource.status == Status::Ready), "{report:#?}");
    let role = report.resources["roles.analyst"].arn.clone().unwrap();
    let wildcard = json!({ "ExcludedColumnNames": ["card"] });
    let columns = json!({ "CatalogId": ACCOUNT, "DatabaseName": "shop", "Name": "orders", "ColumnWildcard": wildcard });
    assert_eq!(grants_to(&role).len(), 3);
    assert!(grants_to(&role).contains(&json!([{ "TableWithColumns": columns }, ["SELECT"], []])));
    assert!(!on_example(&["plan", "--check"], example).has_changes());

    let stack = world().stack("analytics", Mode::Deployed);
    assert_eq!(stack.status().succeeds().drifted, Some(false));
    stack.destroy().succeeds();
    assert_eq!((grants_to(&role), world().role("analytics-analyst")), (Vec::new(), None));
    assert!(world().calls().iter().all(|call| call.action != "PutDataLakeSettings"));
}

#[test]
fn every_kind_of_resource_and_principal_reads_back_and_is_revoked() {
    let (account, unit) = ("210987654321", "arn:aws:organizations::210987654321:ou/o-abcdefghij/ou-ab12-abcdefgh");
    let spec = format!(
        "lake_formation:
  catalog: {{ principal: '{account}', permissions: [create_database], catalog: {{}} }}
  location: {{ principal: '{account}', permissions: [DATA_LOCATION_ACCESS], data_location: {{ arn: 'arn:aws:s3:::a/B/' }} }}
  table: {{ principal: '{account}', permissions: [SELECT, INSERT], grantable: [SELECT], table: {{ database: SHOP, name: Orders }} }}
  tables: {{ principal: '{account}', permissions: [SELECT, ALTER], table: {{ database: shop, wildcard: true }} }}
  tag: {{ principal: '{account}', permissions: [ASSOCIATE], lf_tag: {{ key: Env, values: [dev, Prod] }} }}
  any-tag: {{ principal: '{account}', permissions: [DESCRIBE], lf_tag: {{ key: team, values: ['*'] }} }}
  tagged: {{ principal: '{unit}', permissions: [ALL], lf_tag_policy: {{ resource_type: TABLE, expression: {{ env: [prod] }} }} }}
  names: {{ principal: '{unit}', permissions: [SELECT], columns: {{ database: shop, table: orders, names: [ID, day] }} }}
  shared: {{ principal: '{unit}', permissions: [DATA_LOCATION_ACCESS], data_location: {{ arn: 'arn:aws:s3:::a', catalog_id: '111111111111' }} }}
  open: {{ principal: IAM_ALLOWED_PRINCIPALS, permissions: [ALL], database: {{ name: shop }} }}"
    );
    let stack = world().stack("kinds", Mode::Direct);
    let counts = || [account, unit, "IAM_ALLOWED_PRINCIPALS"].map(|principal| grants_to(principal).len());

    let _turn = make_listings_awkward();
    stack.apply(&spec).succeeds();
    assert!(world().calls().iter().any(|call| call.action == "ListPermissions" && call.mentions("NextToken")));
    // SELECT on a table is listed apart from its other permissions.
    assert_eq!(counts(), [8, 3, 1]);
    assert!(!stack.plan(&spec).succeeds().has_changes());
    stack.destroy().succeeds();
    assert_eq!(counts(), [0, 0, 0]);
}

fn policy(project: &str) -> Value {
    let request = json!({ "resource": format!("projects/{project}"), "options": { "requestedPolicyVersion": 3 } });
    world().outsider("resourcemanager:GetIamPolicy", request)
}

/// Someone else's read-modify-write.
fn edit_policy(project: &str, edit: impl Fn(&mut Value)) {
    loop {
        let mut policy = policy(project);
        edit(&mut policy);
        policy["version"] = 3.into();
        let mask = "bindings,etag,auditConfigs";
        let request = json!({ "resource": format!("projects/{project}"), "policy": policy, "updateMask": mask });
        match world().try_outsider("resourcemanager:SetIamPolicy", request) {
            Err(error) if error.status == 409 => {}
            answer => return drop(answer.unwrap()),
        }
    }
}

fn members(project: &str, role: &str) -> BTreeSet<String> {
    let bindings = policy(project)["bindings"].as_array().unwrap().clone();
    let members = bindings.into_iter().filter(|binding| binding["role"] == role).map(|mut it| it["members"].take());
    members.flat_map(|members| serde_json::from_value::<Vec<String>>(members).unwrap()).collect()
}

#[test]
fn the_gcp_example_is_ready_through_the_workflow_by_federation_with_an_empty_plan() {
    let example = include_str!("../../../examples/gcp-iam.yaml");
    edit_policy("my-project", |policy| {
        let condition = json!({ "title": "theirs", "expression": "true" });
        let theirs = json!({ "role": "roles/viewer", "members": ["user:ana@example.com"], "condition": condition });
        policy["bindings"].as_array_mut().unwrap().push(theirs);
        policy["auditConfigs"] = json!([{ "service": "allServices", "auditLogConfigs": [{ "logType": "DATA_READ" }] }]);
    });
    let contents = || ["bindings", "auditConfigs"].map(|field| policy("my-project")[field].take());
    let before = contents();

    assert_eq!(on_example(&["apply"], example).status, Status::Ready);

    assert!(members("my-project", "roles/viewer").contains("group:finance@example.com"));
    assert_eq!(policy("my-project")["bindings"].as_array().unwrap().len(), 4);
    assert!(world().calls().iter().any(|call| call.action == "GetFederatedToken" && call.status == 200));
    assert!(!on_example(&["plan", "--check"], example).has_changes());
    world().stack("reporting", Mode::Deployed).destroy().succeeds();
    assert_eq!(contents(), before);
}

#[test]
fn each_way_to_log_in_works_and_a_bad_token_is_explained() {
    let stack = world().stack("login", Mode::Direct);
    let spec = "gcp_iam: { it: { project: login, role: roles/viewer, members: ['user:a@example.com'] } }";
    let stale = || stack.on_spec("apply", spec).env("GOOGLE_OAUTH_ACCESS_TOKEN", "stale");

    let failure = stale().run().fails(1, Kind::CloudRefused);
    assert!(failure.message.contains("GOOGLE_OAUTH_ACCESS_TOKEN"), "{failure}");

    let provider = "projects/1/locations/global/workloadIdentityPools/pool/providers/aws";
    let federated = stale().env("IAMREADY_GCP_PROVIDER", provider).env("IAMREADY_GCP_SERVICE_ACCOUNT", "a@example.com");
    federated.run().succeeds();
    assert!(actions(&world().calls()).contains(&"google-tokens:GetServiceAccountToken".into()));

    let default_credentials = json!({
        "type": "external_account",
        "audience": format!("//iam.googleapis.com/{provider}"),
        "subject_token_type": "urn:ietf:params:aws:token-type:aws4_request",
        "token_url": format!("{}/v1/token", world().endpoint()),
        "credential_source": { "environment_id": "aws1" },
    });
    let plan = stack.on_spec("plan", spec).file("google.json", default_credentials.to_string());
    let plan = plan.without_env("GOOGLE_OAUTH_ACCESS_TOKEN").env("GOOGLE_APPLICATION_CREDENTIALS", "google.json");
    assert!(!plan.run().succeeds().has_changes());
}

#[test]
fn twenty_stacks_and_an_outside_writer_lose_no_member_and_leave_none_behind() {
    const PROJECT: &str = "crowded";
    const ROLE: &str = "roles/browser";
    let user = |name: &str| format!("user:{name}@example.com");
    let own = |stack: usize| BTreeSet::from([&format!("own{stack}"), &format!("pair{}", stack / 2), "first"].map(user));
    let add = |member: String| {
        let binding = json!({ "role": ROLE, "members": [member] });
        edit_policy(PROJECT, |policy| policy["bindings"].as_array_mut().unwrap().push(binding.clone()));
        member
    };
    // Every fifth goes through the workflow, whose functions the emulator runs as a process each.
    let mode = |stack: usize| if stack.is_multiple_of(5) { Mode::Deployed } else { Mode::Direct };
    let stacks = Vec::from_iter((0..20).map(|stack| world().stack(&format!("crowd{stack:02}"), mode(stack))));
    // A slow read leaves time for the etag to go stale, however fast the machine.
    let slow = Rule::every("resourcemanager", "GetIamPolicy", Effect::Hold(Duration::from_millis(30)));
    world().set_faults(Faults { rules: vec![slow], ..Faults::scoped(PROJECT) });
    let mut outsiders = BTreeSet::from([add(user("first"))]);
    let apply = |stack: usize| {
        let spec = json!({ "it": { "project": PROJECT, "role": ROLE, "members": own(stack) } });
        stacks[stack].apply(&format!("gcp_iam: {spec}")).succeeds();
    };
    let destroy = |stack: usize| drop(stacks[stack].destroy().succeeds());

    for (applied, destroyed) in [(0..20, 0..0), (0..0, 0..15), (0..1, 15..20), (0..0, 0..1)] {
        let done = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                let started = Instant::now();
                while !done.load(Relaxed) {
                    outsiders.insert(add(user(&format!("guest{}", outsiders.len()))));
                    // Ever longer, or on a slow machine no run's read and write would fit between two of these.
                    thread::sleep(Duration::from_millis(200).max(started.elapsed() / 20));
                }
            });
            let mut runs = Vec::from_iter(applied.clone().map(|stack| scope.spawn(move || apply(stack))));
            runs.extend(destroyed.clone().map(|stack| scope.spawn(move || destroy(stack))));
            let failures = runs.into_iter().filter_map(|run| run.join().err()).count();
            done.store(true, Relaxed);
            assert_eq!(failures, 0);
        });
        let remaining = if destroyed == (0..15) { 15..20 } else { applied };
        assert_eq!(members(PROJECT, ROLE), &outsiders | &remaining.flat_map(own).collect());
    }
    assert!(world().calls().iter().any(|call| call.status == 409 && call.mentions("user:own")));
}
