//! Figures for each ClusterQueue: its use against its quota, what it borrows, and its preemptions.

use super::Kueue;
use super::ledger::Grant;
use crate::api::{RunMetrics, StepCurve, TimeChart};
use crate::base::gpus::share_of_gpu;
use crate::base::time::{NEVER, Time};
use crate::cluster::World;
use crate::model::Model;
use crate::stats::{Better, Metric, Pooling, Prominence, Spec, Unit};

/// What the queues are called among a result's scopes.
pub const QUEUES: &str = "queues";
/// Curves are kept for this many queues.
const MOST_CHARTED: usize = 12;

const QUOTA_USE: Metric =
    Metric::new(&Spec::new("quota_use", "use / quota", Unit::Number, Better::Neither).shown_as(Prominence::Column));
const BORROWING_SHARE: Metric = Metric::new(
    &Spec::new("borrowing_share", "time borrowing", Unit::Share, Better::Neither).shown_as(Prominence::Column),
);
const PREEMPTED: Metric = Metric::new(
    &Spec::new("jobs_preempted", "jobs preempted", Unit::Number, Better::Lower)
        .pooled(Pooling::Events)
        .shown_as(Prominence::Column),
);
const PREEMPTIONS_MADE: Metric = Metric::new(
    &Spec::new("preemptions_made", "preemptions made", Unit::Number, Better::Neither).pooled(Pooling::Events),
);
const GPU_QUOTA: Metric = Metric::new(&Spec::new("gpu_quota", "GPU quota", Unit::Number, Better::Neither));
const GPU_USED: Metric = Metric::new(&Spec::new("gpu_used_mean", "GPUs used", Unit::Number, Better::Neither));
const GPU_BORROWED: Metric =
    Metric::new(&Spec::new("gpu_borrowed_mean", "GPUs borrowed", Unit::Number, Better::Neither));
const CPU_QUOTA: Metric = Metric::new(&Spec::new("cpu_quota", "CPU quota", Unit::Number, Better::Neither));
const CPU_USED: Metric = Metric::new(&Spec::new("cpu_used_mean", "CPUs used", Unit::Number, Better::Neither));
const CPU_BORROWED: Metric =
    Metric::new(&Spec::new("cpu_borrowed_mean", "CPUs borrowed", Unit::Number, Better::Neither));

pub const METRICS: &[Metric] = &[
    QUOTA_USE,
    BORROWING_SHARE,
    PREEMPTED,
    PREEMPTIONS_MADE,
    GPU_QUOTA,
    GPU_USED,
    GPU_BORROWED,
    CPU_QUOTA,
    CPU_USED,
    CPU_BORROWED,
];
pub const CHART: TimeChart =
    TimeChart { name: "quota-use", title: "Use against quota", label: "admitted amount", unit: Unit::Number };

/// One resource of one queue, over all its flavors. Amounts are in cores, GPUs, bytes or units.
#[derive(Default)]
struct Gauge<'a> {
    resource: &'a str,
    /// The real size of 1 in a charge.
    unit: f64,
    nominal: i64,
    used: i64,
    borrowed: i64,
    /// Each of those times the measured time.
    used_area: f64,
    borrowed_area: f64,
}

#[derive(Default)]
struct QueueFigures<'a> {
    gauges: Vec<Gauge<'a>>,
    since: Time,
    borrowing_time: Time,
    preempted: u64,
    preemptions_made: u64,
    /// The gauge that is charted, with its use and what is borrowed of that.
    chart: Option<(usize, [StepCurve; 2])>,
}

pub struct Figures<'a> {
    kueue: &'a Kueue,
    /// It is empty for the queue that stands for the cluster.
    queues: Vec<QueueFigures<'a>>,
    /// By queue, then by column.
    used: Vec<i64>,
}

impl QueueFigures<'_> {
    #[inline]
    fn advance(&mut self, now: Time, model: &Model) {
        let span = model.measured(std::mem::replace(&mut self.since, now), now);
        for gauge in &mut self.gauges {
            gauge.used_area += gauge.used as f64 * span as f64;
            gauge.borrowed_area += gauge.borrowed as f64 * span as f64;
        }
        self.borrowing_time += if self.gauges.iter().any(|gauge| gauge.borrowed > 0) { span } else { 0 };
    }
}

impl<'a> Figures<'a> {
    pub fn new(kueue: &'a Kueue, model: &Model) -> Self {
        let (all, mut charted) = (&kueue.queues, 0);
        let queue = |index: usize| {
            let mut gauges: Vec<Gauge> = Vec::new();
            for columns in all.tree.columns(index).chunk_by(|&a, &b| all.columns[a].resource == all.columns[b].resource)
            {
                let nominal = columns.iter().map(|&column| all.tree.quota(index, column)).fold(0, i64::saturating_add);
                let first = &all.columns[columns[0]];
                gauges.push(Gauge { resource: &first.resource, unit: first.real(1), nominal, ..Gauge::default() });
            }
            let own = model.classes.iter().filter(|class| kueue.queue_of(class.workload) == Some(index));
            let is_asked = |gauge: &Gauge| own.clone().any(|class| class.request(gauge.resource) > 0);
            let interest = |gauge: &Gauge| (is_asked(gauge), gauge.resource.contains('/'), gauge.resource == "cpu");
            let has_chart = charted < MOST_CHARTED && !kueue.lines.lanes[index].is_empty();
            let main = has_chart.then(|| (0..gauges.len()).max_by_key(|&gauge| interest(&gauges[gauge]))).flatten();
            charted += usize::from(main.is_some());
            QueueFigures { gauges, chart: main.map(|gauge| (gauge, Default::default())), ..QueueFigures::default() }
        };
        let count = if all.implied { 0 } else { all.all.len() };
        Self { kueue, queues: (0..count).map(queue).collect(), used: vec![0; count * all.columns.len()] }
    }

    /// A job is admitted, or with a `sign` of -1 gives back its quota.
    #[inline]
    pub fn book(&mut self, grant: &Grant, sign: i64, world: &World) {
        let (Some(own), all) = (self.queues.get_mut(grant.queue), &self.kueue.queues) else { return };
        own.advance(world.now, world.model);
        for &(column, amount) in &grant.charge {
            let used = &mut self.used[grant.queue * all.columns.len() + column];
            let beyond = *used - all.tree.quota(grant.queue, column);
            *used += sign * amount;
            if let Some(gauge) = own.gauges.iter_mut().find(|gauge| gauge.resource == all.columns[column].resource) {
                gauge.used += sign * amount;
                gauge.borrowed += (beyond + sign * amount).max(0) - beyond.max(0);
            }
        }
        if let Some((main, [used, borrowed])) = &mut own.chart {
            let gauge = &own.gauges[*main];
            used.set(gauge.used as f64 * gauge.unit, world.now, world.model);
            borrowed.set(gauge.borrowed as f64 * gauge.unit, world.now, world.model);
        }
    }

    pub fn note_preemption(&mut self, by: usize, of: usize, world: &World) {
        if world.model.window().contains(&world.now) {
            self.queues[by].preemptions_made += 1;
            self.queues[of].preempted += 1;
        }
    }

    /// Adds to the figures of each queue's jobs, which the report has already.
    pub fn report(&mut self, model: &Model, report: &mut RunMetrics) {
        let time = model.measured(0, NEVER) as f64;
        for (own, scope) in self.queues.iter_mut().zip(report.scopes.iter_mut().filter(|scope| scope.group == QUEUES)) {
            own.advance(NEVER, model);
            let with_quota = own.gauges.iter().filter(|gauge| gauge.nominal > 0);
            let uses = with_quota.map(|gauge| gauge.used_area / time / gauge.nominal as f64);
            scope.values[QUOTA_USE] = uses.fold(f64::NAN, f64::max);
            scope.values[BORROWING_SHARE] = own.borrowing_time as f64 / time;
            scope.values[PREEMPTED] = own.preempted as f64;
            scope.values[PREEMPTIONS_MADE] = own.preemptions_made as f64;
            for gauge in &own.gauges {
                let (metrics, share) = match (gauge.resource, share_of_gpu(gauge.resource)) {
                    ("cpu", _) => ([CPU_QUOTA, CPU_USED, CPU_BORROWED], 1.0),
                    (_, Some(share)) => ([GPU_QUOTA, GPU_USED, GPU_BORROWED], share),
                    _ => continue,
                };
                let amounts = [gauge.nominal as f64, gauge.used_area / time, gauge.borrowed_area / time];
                for (metric, amount) in metrics.into_iter().zip(amounts) {
                    scope.values[metric] = scope.values[metric].max(0.0) + amount * gauge.unit * share;
                }
            }
            if let Some((main, [used, borrowed])) = &mut own.chart {
                let (gauge, samples) = (&own.gauges[*main], crate::api::SAMPLES);
                let subject = format!("{}, {}", scope.name, gauge.resource);
                report.curves.extend([
                    CHART.curve(&subject, "in use", used.points(model)),
                    CHART.curve(
                        &subject,
                        "nominal quota",
                        std::iter::repeat_n(gauge.nominal as f64 * gauge.unit, samples),
                    ),
                    CHART.curve(&subject, "borrowed", borrowed.points(model)),
                ]);
            }
        }
    }
}
