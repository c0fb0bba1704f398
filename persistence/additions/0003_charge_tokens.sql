-- Budgets count the tokens of charges. Reports do not, so they are summed apart.
ALTER TABLE usage_charges ADD COLUMN tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE usage_tenant_days ADD COLUMN charge_tokens BIGINT NOT NULL DEFAULT 0;
