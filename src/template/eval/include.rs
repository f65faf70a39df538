//! Templates that use other templates: `include`, `import`, `extends` and blocks.

use std::cell::RefCell;
use std::path::{Component, Path};
use std::sync::Arc;

use super::objects::Namespace;
use super::output::Output;
use super::scope::{Parent, Scope};
use super::{Undefined, require};
use crate::template::syntax::tree::{Binding, Body, Template};
use crate::template::{Error, FileOptions, Outside, syntax};
use crate::value::{Text, Value};

#[derive(Default)]
pub struct Inheritance {
    /// The templates run so far, each extending the next.
    lineage: Vec<Arc<Template>>,
    /// The template that the running one has said it extends.
    parent: Option<Arc<Template>>,
}

impl Scope<'_> {
    /// Runs this scope's template, then each one that it extends.
    pub fn run_template(&self, output: &mut Output) -> Result<(), Error> {
        let inheritance = RefCell::<Inheritance>::default();
        let mut next = Some(self.template.clone());
        while let Some(template) = next {
            if inheritance.borrow().lineage.iter().any(|earlier| Arc::ptr_eq(earlier, &template)) {
                return Err(Error::failed(format!("{} extends itself", template.source.path.display())));
            }
            inheritance.borrow_mut().lineage.push(template.clone());
            Scope { template: &template, inheritance: Some(&inheritance), ..*self }.run(&template.body, output)?;
            next = inheritance.borrow_mut().parent.take();
        }
        Ok(())
    }

    /// After `extends` a template prints nothing of its own.
    pub fn has_parent(&self) -> bool {
        self.inheritance.is_some_and(|inheritance| inheritance.borrow().parent.is_some())
    }

    pub fn extend(&self, name: &Value) -> Result<(), Error> {
        let inheritance = self.inheritance.filter(|_| !self.has_parent());
        let inheritance = inheritance.ok_or_else(|| Error::failed("`extends` must be used once, at the top level"))?;
        inheritance.borrow_mut().parent = Some(self.load(name)?);
        Ok(())
    }

    pub fn block(&self, name: &Text, output: &mut Output) -> Result<(), Error> {
        let lineage =
            self.inheritance.map_or_else(|| vec![self.template.clone()], |known| known.borrow().lineage.clone());
        let definitions = lineage.iter().filter_map(|template| {
            template.blocks.iter().find(|(known, _)| known == name).map(|(_, body)| (template.clone(), body.clone()))
        });
        self.run_block(&definitions.collect::<Vec<_>>(), output)
    }

    /// Runs the first definition of a block, with the others as its `super`.
    pub fn run_block(&self, definitions: &[(Arc<Template>, Body)], output: &mut Output) -> Result<(), Error> {
        let ((template, body), rest) =
            definitions.split_first().ok_or_else(|| Error::failed("there is no parent block"))?;
        Scope { template, ..*self }.nested(|scope| {
            scope.set(&"super".into(), Value::object(self.closure(rest.to_vec())));
            scope.run(body, output).map(drop)
        })
    }

    pub fn include(&self, name: &Value, optional: bool, with_context: bool, output: &mut Output) -> Result<(), Error> {
        match self.find(name)? {
            Some(template) => self.enter(&template, with_context, |scope| scope.run_template(output)),
            None if optional => Ok(()),
            None => Err(not_found(name)),
        }
    }

    pub fn import(&self, name: &Value, binding: &Binding, with_context: bool) -> Result<(), Error> {
        let module = self.enter(&self.load(name)?, with_context, |scope| {
            scope.run_template(&mut Output::default())?;
            Ok(Value::object(Namespace(scope.closure(()).frame)))
        })?;
        match binding {
            Binding::Module(alias) => self.set(alias, module),
            Binding::Names(names) => {
                for (exported, alias) in names {
                    let found = self.render.own_attribute(&module, &exported.clone().into())?;
                    self.set(
                        alias,
                        found.unwrap_or_else(|| Undefined::because(format!("{name} defines no `{exported}`"))),
                    );
                }
            }
        }
        Ok(())
    }

    fn enter<T>(
        &self,
        template: &Arc<Template>,
        with_context: bool,
        work: impl FnOnce(Scope<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let parent = if with_context { Parent::Frame(self.frame) } else { Parent::Nothing };
        Scope { template, ..*self }.nested_in(parent, work)
    }

    fn load(&self, name: &Value) -> Result<Arc<Template>, Error> {
        self.find(name)?.ok_or_else(|| not_found(name))
    }

    /// The template of this name, or the first of a list of names that exists.
    fn find(&self, names: &Value) -> Result<Option<Arc<Template>>, Error> {
        let context = self.render.context;
        context.before(Outside::Files)?;
        self.render.spend(100)?;
        let own = (
            [context.host.work_dir_to_read().to_owned()],
            syntax::Dialect::file(context.engine.settings(), &FileOptions::default()),
        );
        let (folders, dialect) = context.files.unwrap_or((&own.0, &own.1));
        for name in require(names)?.as_list().map_or_else(|| vec![names.clone()], |names| names.to_vec()) {
            // As in Jinja2, a name cannot leave the folders that are searched.
            let relative = Path::new(name.as_str().unwrap_or_default().trim_start_matches('/'));
            if relative.components().all(|part| part != Component::ParentDir)
                && let Some(path) = folders.iter().map(|folder| folder.join(relative)).find(|path| path.is_file())
            {
                let template = context.engine.load(&path, dialect)?.template?;
                self.render.sees_identity.set(self.render.sees_identity.get() || template.sees_identity);
                return Ok(Some(template));
            }
        }
        Ok(None)
    }
}

fn not_found(name: &Value) -> Error {
    Error::failed(format!("cannot find the template {}", name.repr()))
}
