-- This takes long on a large ledger. In a transaction of its own it holds up no report.
CREATE INDEX usage_jobs_tenant_at ON usage_jobs (tenant, at);
