//! Whether deleting an object would take from this run the rights that it needs to create it again.

use http::Method;
use serde_json::{Value, json};

use crate::client::{ApiError, Client, Request, User};
use crate::object::{Identity, annotation, items};

const RBAC: &str = "rbac.authorization.k8s.io";
/// Its members pass every check without any binding.
const SUPERUSERS: &str = "system:masters";

/// Why the object must stay, if the run's access may rest on it.
pub async fn at_stake(
    client: &Client,
    id: &Identity,
    live: &Value,
) -> Result<Option<String>, ApiError> {
    let is_binding = id.is(RBAC, "RoleBinding") || id.is(RBAC, "ClusterRoleBinding");
    let is_token = id.is_secret() && live["type"] == "kubernetes.io/service-account-token";
    if !is_binding && !is_token {
        return Ok(None);
    }
    let user = client.user().await?;
    let is_at_stake = if is_binding {
        binds(live, &user)
            && !user.groups.iter().any(|group| group == SUPERUSERS)
            && !(id.namespace.is_some() && is_cluster_admin(client).await?)
    } else {
        let account = annotation(live, "kubernetes.io/service-account.name").unwrap_or_default();
        user.username == service_account(id.namespace.as_deref().unwrap_or_default(), account)
    };
    Ok(is_at_stake.then(|| {
        format!(
            "this run's own access, as {}, may rest on it; run as another user",
            user.username
        )
    }))
}

/// Whether the user is among the subjects of a RoleBinding or a ClusterRoleBinding.
pub fn binds(binding: &Value, user: &User) -> bool {
    items(&binding["subjects"]).iter().any(|subject| {
        let name = subject["name"].as_str().unwrap_or_default();
        match subject["kind"].as_str() {
            Some("Group") => user.groups.iter().any(|group| group == name),
            Some("ServiceAccount") => {
                let namespace = subject["namespace"]
                    .as_str()
                    .or(binding["metadata"]["namespace"].as_str());
                user.username == service_account(namespace.unwrap_or_default(), name)
            }
            _ => user.username == name,
        }
    })
}

fn service_account(namespace: &str, name: &str) -> String {
    format!("system:serviceaccount:{namespace}:{name}")
}

/// Rights over the whole cluster cannot come from a RoleBinding.
async fn is_cluster_admin(client: &Client) -> Result<bool, ApiError> {
    let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews";
    let question =
        json!({"spec": {"resourceAttributes": {"group": "*", "resource": "*", "verb": "*"}}});
    let review: Value = client
        .send_for_json(&Request::new(Method::POST, path, question.to_string()))
        .await?;
    Ok(review["status"]["allowed"] == true)
}
