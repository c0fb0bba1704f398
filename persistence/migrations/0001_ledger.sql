-- Times are Unix nanoseconds, and money is in billionths of a US dollar, so that sums are exact.

{{define "labels"}}
    tenant   {{.Text}} NOT NULL,
    feature  {{.Text}} NOT NULL,
    endpoint {{.Text}} NOT NULL,
    provider {{.Text}} NOT NULL,
    model    {{.Text}} NOT NULL,
    priority {{.Text}} NOT NULL,
    status   {{.Text}} NOT NULL,
{{end}}

{{define "amounts"}}
    attempts           BIGINT NOT NULL,
    input_tokens       BIGINT NOT NULL,
    output_tokens      BIGINT NOT NULL,
    cache_read_tokens  BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    request_chars      BIGINT NOT NULL,
    response_chars     BIGINT NOT NULL,
    cost_nano_usd      BIGINT NOT NULL,
    unpriced_requests  BIGINT NOT NULL,
    estimated_requests BIGINT NOT NULL,
{{end}}

CREATE TABLE usage_jobs (
    job_id     {{.Text}} NOT NULL,
    at         BIGINT NOT NULL,
    {{template "labels" .}}
    error_code {{.Text}} NOT NULL,
    {{template "amounts"}}
    PRIMARY KEY (job_id)
);

CREATE INDEX usage_jobs_at ON usage_jobs (at);

-- In the sums, "at" is the start of the UTC hour or day.

CREATE TABLE usage_hours (
    at       BIGINT NOT NULL,
    {{template "labels" .}}
    requests BIGINT NOT NULL,
    {{template "amounts"}}
    PRIMARY KEY (at, tenant, feature, endpoint, provider, model, priority, status)
) {{.InKeyOrder}};

CREATE TABLE usage_days (
    at       BIGINT NOT NULL,
    {{template "labels" .}}
    requests BIGINT NOT NULL,
    {{template "amounts"}}
    PRIMARY KEY (at, tenant, feature, endpoint, provider, model, priority, status)
) {{.InKeyOrder}};

CREATE TABLE usage_tenant_days (
    at       BIGINT NOT NULL,
    tenant   {{.Text}} NOT NULL,
    requests BIGINT NOT NULL,
    {{template "amounts"}}
    PRIMARY KEY (at, tenant)
) {{.InKeyOrder}};

-- Tenants whose published totals are behind the ledger. The token changes with every new row.
CREATE TABLE usage_stale_totals (
    tenant {{.Text}} NOT NULL,
    since  BIGINT NOT NULL,
    token  BIGINT NOT NULL,
    PRIMARY KEY (tenant)
) {{.InKeyOrder}};
