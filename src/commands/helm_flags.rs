//! What the commands that run Helm share: the release and the chart, and the Helm to run.

use clap::ValueHint;

use super::runner::Runner;
use crate::check::Session;
use crate::cli::parsers::not_blank;
use crate::cli::real_helm::RealHelm;
use crate::cli::{CommonFlags, SessionSettings, environment};
use crate::files::is_read_once;
use crate::helm::Helm;
use crate::model::Error;

#[derive(clap::Args)]
pub struct ChartArguments {
    /// The release's name
    #[arg(value_parser = not_blank::<String>)]
    pub release: String,
    /// A folder, an archive, a URL, REPO/NAME or oci://…, as in Helm
    #[arg(value_parser = not_blank::<String>, value_hint = ValueHint::AnyPath)]
    pub chart: String,
}

impl Runner {
    /// Helm runs more than once, and must find the same content in each file every time.
    pub fn settings_for_helm(&mut self, common: &CommonFlags) -> Result<SessionSettings, Error> {
        let mut settings = self.settings(common, None)?;
        self.helm_flags
            .keep_files(|path| settings.piped_inputs.keep(path))?;
        let paths = [&mut self.global.kubeconfig, &mut self.global.kube_ca_file];
        for path in paths
            .into_iter()
            .flatten()
            .filter(|path| is_read_once(path))
        {
            *path = settings.piped_inputs.keep(path)?;
        }
        settings.connection = self.global.connection();
        settings.driver = environment::driver()?;
        Ok(settings)
    }

    pub fn helm(
        &self,
        session: &Session<'_>,
        ChartArguments { release, chart }: ChartArguments,
    ) -> Helm {
        let client = session.cluster.client();
        let RealHelm { program, variable } = RealHelm::find();
        Helm {
            program,
            environment: [
                vec![variable],
                self.global.as_helm_variables(),
                client.endpoint().as_helm_variables(),
            ]
            .concat(),
            kubeconfig: self.global.kubeconfig.clone(),
            release,
            chart,
            flags: self.helm_flags.clone(),
            cancellation: client.cancellation().clone(),
        }
    }
}
