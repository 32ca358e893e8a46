//! Prometheus metrics. Label values come from declarations, never from what a guest typed.

use std::time::Duration;

use prometheus::{HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder};

use crate::model::record::Record;

const SECONDS: [f64; 14] = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 15.0, 60.0];

pub struct Metrics {
    registry: Registry,
    calls: IntCounterVec,
    durations: HistogramVec,
    pub in_flight: IntGauge,
    pub connections: IntGauge,
    pub store_up: IntGauge,
    pub backlog: IntGauge,
    pub reloads: IntCounterVec,
    pub last_reload_ok: IntGauge,
    pub certificate_expiry: IntGaugeVec,
}

impl Metrics {
    pub fn new() -> prometheus::Result<Self> {
        let registry = Registry::new();
        fn add<M: prometheus::core::Collector + Clone + 'static>(
            registry: &Registry,
            metric: M,
        ) -> prometheus::Result<M> {
            registry.register(Box::new(metric.clone())).map(|()| metric)
        }
        let counter = |name, help, labels| add(&registry, IntCounterVec::new(Opts::new(name, help), labels)?);
        let gauge = |name, help| add(&registry, IntGauge::new(name, help)?);
        let durations =
            HistogramOpts::new("keyhatch_call_duration_seconds", "From a call's arrival to the end of its response.");
        let expiry = Opts::new("keyhatch_certificate_expiry_timestamp_seconds", "When a port's certificate expires.");
        Ok(Self {
            calls: counter(
                "keyhatch_calls_total",
                "Calls, allowed or refused.",
                &["connector", "tool", "door", "outcome"],
            )?,
            durations: add(&registry, HistogramVec::new(durations.buckets(SECONDS.into()), &["connector"])?)?,
            in_flight: gauge("keyhatch_calls_in_flight", "Calls under way.")?,
            connections: gauge("keyhatch_guest_connections", "Open connections on the guest port.")?,
            store_up: gauge("keyhatch_store_up", "Whether the last write to the store succeeded.")?,
            backlog: gauge("keyhatch_record_backlog", "Entries waiting to be written.")?,
            reloads: counter("keyhatch_reloads_total", "Reloads of the configuration.", &["result"])?,
            last_reload_ok: gauge(
                "keyhatch_last_reload_successful",
                "Whether the last configuration reload succeeded.",
            )?,
            certificate_expiry: add(&registry, IntGaugeVec::new(expiry, &["port"])?)?,
            registry,
        })
    }

    pub(super) fn observe(&self, record: &Record, duration: Duration) {
        let connector = record.connector.as_deref().unwrap_or_default();
        let tool = record.tool.as_deref().unwrap_or_default();
        self.calls.with_label_values(&[connector, tool, record.door.as_str(), record.outcome.as_str()]).inc();
        if !connector.is_empty() {
            self.durations.with_label_values(&[connector]).observe(duration.as_secs_f64());
        }
    }

    pub fn render(&self) -> prometheus::Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}
