//! Figures for Prometheus. Counters begin at zero with each start of the server.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

type Labels<const N: usize> = [(&'static str, String); N];

pub(super) struct Metrics {
    pub jobs: Family<Labels<1>, Gauge>,
    pub ended: Family<Labels<1>, Counter>,
    pub frames: Counter,
    pub job_seconds: Histogram,
    pub crashes: Counter,
    pub undelivered: Gauge,
    pub requests: Family<Labels<2>, Counter>,
    pub request_seconds: Histogram,
}

impl Metrics {
    pub fn new() -> Self {
        Self {
            jobs: Family::default(),
            ended: Family::default(),
            frames: Counter::default(),
            job_seconds: Histogram::new(exponential_buckets(0.1, 4.0, 11)),
            crashes: Counter::default(),
            undelivered: Gauge::default(),
            requests: Family::default(),
            request_seconds: Histogram::new(exponential_buckets(0.001, 2.5, 11)),
        }
    }

    /// In the OpenMetrics format.
    pub fn text(&self) -> String {
        let mut registry = Registry::with_prefix("upframe");
        registry.register("jobs", "Jobs in each state", self.jobs.clone());
        registry.register("jobs_ended", "Jobs that have ended, by how", self.ended.clone());
        registry.register("frames", "Output frames made", self.frames.clone());
        registry.register("job_seconds", "From a finished job's first start to its end", self.job_seconds.clone());
        registry.register("crashes", "Jobs' processes that died or lost their GPU", self.crashes.clone());
        registry.register("webhook_backlog", "Jobs that the webhook has yet to be told of", self.undelivered.clone());
        registry.register("http_requests", "Requests, by route and status", self.requests.clone());
        registry.register("http_request_seconds", "The time until an answer begins", self.request_seconds.clone());
        let mut text = String::new();
        // Writing to a string cannot fail.
        let _ = prometheus_client::encoding::text::encode(&mut text, &registry);
        text
    }
}
