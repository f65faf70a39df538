//! `async` and `poll`.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;

use super::call::{complete, timed_out};
use super::fault::Fault;
use super::task::TaskRun;
use crate::caveats::Caveats;
use crate::diagnostic::Diagnostic;
use crate::isolation;
use crate::modules::{Action, Call, Failure, Jobs, Outcome, Scope, Services};
use crate::secrets::Secrets;
use crate::template::{Engine, Error, Host, Outside};
use crate::value::{Map, Text, Value, map};

impl TaskRun<'_, '_> {
    pub(super) async fn in_background(
        &self,
        action: &Action,
        call: &Call<'_>,
    ) -> Result<Result<Outcome, Failure>, Fault> {
        let Some(limit) = self.scope.seconds(&self.task.time_limit).await?.filter(|limit| !limit.is_zero()) else {
            return Ok(action.run(call).await);
        };
        let id = format!("j{}", uuid::Uuid::new_v4().simple());
        let progress = |finished: i32| map! { "ansible_job_id" => &id, "started" => 1, "finished" => finished };
        if self.scope.count(&self.task.poll).await? == Some(0) {
            self.detach(action.clone(), call, limit, &id);
            // The job may yet declare anything, after the run has ended.
            self.scope.caveats().note_incomplete();
            self.scope.caveats().note_unrepeatable("started a job in the background");
            let mut result = progress(0);
            result.update(&map! { "failed" => 0, "changed" => true });
            return Ok(Ok(result.into()));
        }
        let mut outcome = call.services.worker.idle(self.within(Some(limit), action.run(call))).await;
        match &mut outcome {
            Ok(Outcome { result, .. }) | Err(Failure { result, .. }) => result.update(&progress(1)),
        }
        Ok(outcome)
    }

    /// The job may outlive the run, as in Ansible, but not its time limit.
    fn detach(&self, action: Action, call: &Call<'_>, limit: Duration, id: &str) {
        let job = self.scope.run.jobs.add(id);
        let scope = Detached {
            engine: self.scope.run.loader.engine.clone(),
            search_path: self.scope.search_path().into(),
            work_dir: self.scope.work_dir().into(),
            services: Services { worker: Arc::default(), ..call.services.clone() },
            jobs: Jobs::default(),
        };
        let (args, environment, name) = (call.args.clone(), call.environment.clone(), self.task.action_name.clone());
        let Call { check_mode, diff_mode, verbosity, .. } = *call;
        let work = async move {
            let call = Call {
                args,
                check_mode,
                diff_mode,
                verbosity,
                environment: &environment,
                scope: &scope,
                services: &scope.services,
            };
            let outcome =
                isolation::timeout(limit, action.run(&call)).await.unwrap_or_else(|| Err(timed_out(&name, limit)));
            let mut result = outcome.map_or_else(Failure::into_result, |outcome| outcome.result);
            complete(&mut result);
            job.get_or_init(|| result);
        };
        tokio::spawn(isolation::run(work, Default::default()));
    }
}

/// The scope of a job that its run does not wait for. It has no variables, since those move on without it.
struct Detached {
    engine: Arc<Engine>,
    search_path: Arc<[PathBuf]>,
    work_dir: PathBuf,
    services: Services,
    jobs: Jobs,
}

fn no_variables<T>() -> Result<T, Error> {
    Err(Error::failed("a module that reads variables itself cannot run with `poll: 0`"))
}

impl Host for Detached {
    fn variable(&self, _name: &str) -> Result<Option<Value>, Error> {
        no_variables()
    }

    fn variable_names(&self) -> Result<Vec<Text>, Error> {
        no_variables()
    }

    fn host_variable(&self, _name: &str) -> Result<Option<Value>, Error> {
        no_variables()
    }

    fn host_variable_names(&self) -> Result<Vec<Text>, Error> {
        no_variables()
    }

    fn names_for_help(&self) -> Vec<Text> {
        Vec::new()
    }

    fn before(&self, _what: Outside<'_>) -> Result<(), Error> {
        Ok(())
    }

    fn search_path(&self) -> &[PathBuf] {
        &self.search_path
    }

    fn work_dir(&self) -> &Path {
        &self.work_dir
    }

    fn child_environment(&self) -> Result<Vec<(String, String)>, Error> {
        self.services.child_environment()
    }

    fn secrets(&self) -> &Secrets {
        &self.services.secrets
    }

    fn caveats(&self) -> &Caveats {
        &self.services.cluster.caveats
    }

    fn services(&self) -> &dyn Any {
        &self.services
    }
}

impl Scope for Detached {
    fn engine(&self) -> &Engine {
        &self.engine
    }

    fn vars_file(&self, _path: &Path) -> Result<Map, Diagnostic> {
        no_variables().map_err(|error| *error.diagnostic)
    }

    fn jobs(&self) -> &Jobs {
        &self.jobs
    }

    fn unblocked(&self) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async { no_variables() })
    }
}
