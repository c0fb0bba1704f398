-- A recorder of the first release must still be able to write: it names neither the new columns nor the new tables,
-- and it needs the sums' keys as they are.

{{define "labels"}}
    tenant   {{.Text}} NOT NULL,
    feature  {{.Text}} NOT NULL,
    endpoint {{.Text}} NOT NULL,
    provider {{.Text}} NOT NULL,
    model    {{.Text}} NOT NULL,
    priority {{.Text}} NOT NULL,
    status   {{.Text}} NOT NULL,
    tier     {{.Text}} NOT NULL,
{{end}}

{{define "sums"}}
    at                 BIGINT NOT NULL,
    {{template "labels" .}}
    requests           BIGINT NOT NULL,
    attempts           BIGINT NOT NULL,
    input_tokens       BIGINT NOT NULL,
    output_tokens      BIGINT NOT NULL,
    cache_read_tokens  BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    request_chars      BIGINT NOT NULL,
    response_chars     BIGINT NOT NULL,
    cost_nano_usd      BIGINT NOT NULL,
    saved_nano_usd     BIGINT NOT NULL,
    unpriced_requests  BIGINT NOT NULL,
    estimated_requests BIGINT NOT NULL,
    PRIMARY KEY (at, tenant, feature, endpoint, provider, model, priority, status, tier)
{{end}}

ALTER TABLE usage_jobs ADD COLUMN tier {{.Text}} NOT NULL DEFAULT 'standard';
ALTER TABLE usage_jobs ADD COLUMN pool {{.Text}} NOT NULL DEFAULT '';
ALTER TABLE usage_jobs ADD COLUMN took_ms BIGINT NOT NULL DEFAULT 0;
-- JSON, or empty.
ALTER TABLE usage_jobs ADD COLUMN steps TEXT NOT NULL DEFAULT '';

ALTER TABLE usage_jobs ADD COLUMN saved_nano_usd BIGINT NOT NULL DEFAULT 0;
ALTER TABLE usage_hours ADD COLUMN saved_nano_usd BIGINT NOT NULL DEFAULT 0;
ALTER TABLE usage_days ADD COLUMN saved_nano_usd BIGINT NOT NULL DEFAULT 0;
ALTER TABLE usage_tenant_days ADD COLUMN saved_nano_usd BIGINT NOT NULL DEFAULT 0;

-- The part of usage_hours and usage_days that is not on the standard tier.
CREATE TABLE usage_tier_hours ({{template "sums" .}}) {{.InKeyOrder}};
CREATE TABLE usage_tier_days ({{template "sums" .}}) {{.InKeyOrder}};

-- What a job cost beyond its last call. "late" is 1 for a charge that came in an event of its own.
CREATE TABLE usage_charges (
    job_id         {{.Text}} NOT NULL,
    late           BIGINT NOT NULL,
    step           BIGINT NOT NULL,
    at             BIGINT NOT NULL,
    {{template "labels" .}}
    cost_nano_usd  BIGINT NOT NULL,
    saved_nano_usd BIGINT NOT NULL,
    PRIMARY KEY (job_id, late, step)
);

CREATE INDEX usage_charges_at ON usage_charges (at);

-- One row. Before that hour, only the sums are complete.
CREATE TABLE usage_retention (deleted_before BIGINT NOT NULL);

INSERT INTO usage_retention VALUES (0);
