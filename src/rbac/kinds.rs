//! From a kind, as a role spells it, to its resource: what discovery would say, without a cluster.

use std::path::Path;

use walkdir::WalkDir;

use crate::value::Value;
use crate::wording::plural_of;
use crate::{disk, yaml};

/// Each group's kinds, with their short names after a `/`. A `!` marks those that are in no namespace.
const BUILT_IN: [(&str, &str); 21] = [
    (
        "",
        "Binding !ComponentStatus/cs ConfigMap/cm Endpoints/ep Event/ev LimitRange/limits !Namespace/ns !Node/no \
         !PersistentVolume/pv PersistentVolumeClaim/pvc Pod/po PodTemplate ReplicationController/rc \
         ResourceQuota/quota Secret Service/svc ServiceAccount/sa",
    ),
    (
        "admissionregistration.k8s.io",
        "!MutatingAdmissionPolicy !MutatingAdmissionPolicyBinding !MutatingWebhookConfiguration \
         !ValidatingAdmissionPolicy !ValidatingAdmissionPolicyBinding !ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io", "!CustomResourceDefinition/crd/crds"),
    ("apiregistration.k8s.io", "!APIService"),
    ("apps", "ControllerRevision DaemonSet/ds Deployment/deploy ReplicaSet/rs StatefulSet/sts"),
    ("authentication.k8s.io", "!SelfSubjectReview !TokenReview"),
    (
        "authorization.k8s.io",
        "LocalSubjectAccessReview !SelfSubjectAccessReview !SelfSubjectRulesReview !SubjectAccessReview",
    ),
    ("autoscaling", "HorizontalPodAutoscaler/hpa"),
    ("batch", "CronJob/cj Job"),
    ("certificates.k8s.io", "!CertificateSigningRequest/csr"),
    ("coordination.k8s.io", "Lease"),
    ("discovery.k8s.io", "EndpointSlice"),
    ("events.k8s.io", "Event/ev"),
    ("flowcontrol.apiserver.k8s.io", "!FlowSchema !PriorityLevelConfiguration"),
    ("networking.k8s.io", "!IPAddress/ip Ingress/ing !IngressClass NetworkPolicy/netpol !ServiceCIDR"),
    ("node.k8s.io", "!RuntimeClass"),
    ("policy", "PodDisruptionBudget/pdb"),
    ("rbac.authorization.k8s.io", "!ClusterRole !ClusterRoleBinding Role RoleBinding"),
    ("resource.k8s.io", "!DeviceClass ResourceClaim ResourceClaimTemplate !ResourceSlice"),
    ("scheduling.k8s.io", "!PriorityClass/pc"),
    (
        "storage.k8s.io",
        "!CSIDriver !CSINode CSIStorageCapacity !StorageClass/sc !VolumeAttachment !VolumeAttributesClass/vac",
    ),
];

/// From a project's folder down to `config/crd/bases/FILE`, and one to spare.
const DEEPEST_CRD: usize = 5;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Resource {
    pub group: String,
    /// The plural, and any subresource: `pods/exec`.
    pub name: String,
    pub is_namespaced: bool,
}

impl Resource {
    pub fn guessed(group: &str, kind: &str) -> Resource {
        let singular = kind.to_lowercase();
        let is_plural = ["endpoints", "constraints"].iter().any(|end| singular.ends_with(end))
            || singular == kind && singular.ends_with('s');
        let name = if is_plural { singular } else { plural_of(&singular) };
        Resource { group: group.to_owned(), name, is_namespaced: true }
    }

    pub fn built_in(group: &str, kind: &str) -> Resource {
        Catalogue(built_in().collect()).in_group(group, kind).expect("the kind is in the table")
    }

    pub fn sub(&self, subresource: &str) -> Resource {
        Resource { name: format!("{}/{subresource}", self.name), ..self.clone() }
    }

    pub fn is(&self, group: &str, name: &str) -> bool {
        self.group == group && self.name == name
    }
}

/// Each resource, with its kind and its other names.
pub struct Catalogue(Vec<(Resource, Vec<String>)>);

impl Catalogue {
    /// Kubernetes' own kinds, and those of the CRDs in `project`.
    pub fn of(project: &Path) -> Catalogue {
        let is_visible =
            |entry: &walkdir::DirEntry| entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.');
        let files =
            WalkDir::new(project).max_depth(DEEPEST_CRD).sort_by_file_name().into_iter().filter_entry(is_visible);
        let texts = files
            .flatten()
            .filter(|file| {
                file.file_type().is_file() && file.path().extension().is_some_and(|end| end == "yaml" || end == "yml")
            })
            .filter_map(|file| String::from_utf8(disk::read(file.path()).ok()?).ok())
            .filter(|text| text.contains("CustomResourceDefinition"));
        let documents = texts.filter_map(|text| yaml::parse_all(&text).ok()).flatten();
        let documents = documents.flat_map(yaml::unlisted);
        Catalogue(built_in().chain(documents.filter_map(|document| defined(&document))).collect())
    }

    pub fn in_group(&self, group: &str, kind: &str) -> Option<Resource> {
        self.called(kind).find(|resource| resource.group == group).cloned()
    }

    /// A version without a group means the core's kind, else any group's.
    pub fn in_any_group(&self, kind: &str) -> Option<Resource> {
        self.called(kind).next().cloned()
    }

    fn called(&self, kind: &str) -> impl Iterator<Item = &Resource> {
        let is_called = move |(resource, names): &&(Resource, Vec<String>)| {
            names.iter().chain([&resource.name]).any(|name| name.eq_ignore_ascii_case(kind))
        };
        self.0.iter().filter(is_called).map(|(resource, _)| resource)
    }
}

fn built_in() -> impl Iterator<Item = (Resource, Vec<String>)> {
    BUILT_IN.iter().flat_map(|(group, kinds)| {
        kinds.split_whitespace().map(|entry| {
            let names: Vec<String> = entry.trim_start_matches('!').split('/').map(str::to_owned).collect();
            (Resource { is_namespaced: !entry.starts_with('!'), ..Resource::guessed(group, &names[0]) }, names)
        })
    })
}

fn defined(crd: &Value) -> Option<(Resource, Vec<String>)> {
    let (spec, names) = (&crd["spec"], &crd["spec"]["names"]);
    let resource = Resource {
        group: spec["group"].as_str()?.to_owned(),
        name: names["plural"].as_str()?.to_owned(),
        is_namespaced: spec["scope"] != "Cluster",
    };
    Some((resource, names["shortNames"].items().chain([&names["kind"]]).map(Value::to_string).collect()))
}
