//! The cluster that an operator is tried on: a throw-away control plane, or the user's own.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use kube::config::{KubeConfigOptions, Kubeconfig};

use super::screen::{self, DIM};
use super::{Manifest, Objects};
use crate::plane::{Options, Plane, Programs, Warden};

/// Variables that would send a module or a child process to some other cluster.
const OTHER_CLUSTERS: [&str; 3] = ["K8S_AUTH_", "KUBERNETES_SERVICE_", "HELM_KUBE"];

pub struct Site {
    pub objects: Objects,
    host: Host,
}

enum Host {
    Plane(Box<Plane>),
    Given { kubeconfig: PathBuf, warden: Warden },
}

impl Site {
    pub async fn throw_away(definitions: &[Manifest]) -> Result<Site> {
        let programs = Programs::obtain().await?;
        screen::step("Starting", "a throw-away control plane on 127.0.0.1");
        let began = Instant::now();
        let mut plane = Plane::start(&programs, &Options::default()).await?;
        let objects = Objects::new(plane.config())?;
        install(&objects, definitions).await?;
        let (servers, caveat) = if programs.has_controllers() {
            plane.start_controllers().await?;
            let caveat = "there is no node: nothing runs in Pods, and their readiness is simulated";
            ("etcd, kube-apiserver and kube-controller-manager", caveat)
        } else {
            let caveat =
                "there is no kube-controller-manager: workloads make no Pods, and nothing is garbage-collected";
            ("etcd and kube-apiserver", caveat)
        };
        screen::step("Started", &format!("{servers} {DIM}in {}{DIM:#}", screen::duration(began.elapsed())));
        screen::note(caveat);
        Ok(Site { objects, host: Host::Plane(Box::new(plane)) })
    }

    /// The cluster of the file's current context.
    pub async fn given(kubeconfig: PathBuf, definitions: &[Manifest]) -> Result<Site> {
        let unusable = || format!("cannot use {}", kubeconfig.display());
        let file = Kubeconfig::read_from(&kubeconfig).with_context(unusable)?;
        let context = file.current_context.clone().unwrap_or_default();
        let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await;
        let config = config.with_context(unusable)?;
        screen::step("Using", &format!("the context {context} {DIM}at {}{DIM:#}", config.cluster_url));
        let objects = Objects::new(config)?;
        objects.cluster.version(Default::default()).await.with_context(unusable)?;
        screen::note("nothing is simulated, and what is made in this cluster stays there");
        install(&objects, definitions).await?;
        Ok(Site { objects, host: Host::Given { kubeconfig, warden: Warden::post()? } })
    }

    pub fn plane(&self) -> Option<&Plane> {
        if let Host::Plane(plane) = &self.host { Some(plane) } else { None }
    }

    /// Fails if one of our own servers has ended.
    pub fn check(&mut self) -> Result<()> {
        if let Host::Plane(plane) = &mut self.host { plane.check_servers() } else { Ok(()) }
    }

    /// Gives `command` this cluster and no other. Its process and its scratch files go when the site does.
    pub fn adopt(&self, command: &mut Command) -> Result<()> {
        for (name, _) in env::vars_os() {
            if OTHER_CLUSTERS.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        let (kubeconfig, warden) = match &self.host {
            Host::Given { kubeconfig, warden } => (kubeconfig.clone(), warden),
            Host::Plane(plane) => {
                let path = env::var_os("PATH").unwrap_or_default();
                command.env("PATH", env::join_paths(env::split_paths(&path).chain([plane.bin()]))?);
                let direct = env::var("NO_PROXY").or_else(|_| env::var("no_proxy"));
                let direct = direct.map_or_else(|_| "127.0.0.1".to_owned(), |hosts| format!("{hosts},127.0.0.1"));
                command.env("NO_PROXY", &direct).env("no_proxy", &direct);
                (plane.operator_kubeconfig(), plane.warden())
            }
        };
        warden.enlist(command.env("KUBECONFIG", kubeconfig).env("TMPDIR", warden.folder()));
        Ok(())
    }
}

async fn install(objects: &Objects, definitions: &[Manifest]) -> Result<()> {
    for definition in definitions {
        match objects.apply(&definition.object).await {
            Ok(installed) => screen::step("Installed", &installed.to_string()),
            // Somebody else may have installed it for this user.
            Err(error) if error.is_forbidden() => screen::warn(&definition.refused(&error)),
            Err(error) => return Err(definition.refused(&error).into()),
        }
    }
    Ok(())
}
